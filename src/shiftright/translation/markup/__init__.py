"""What a text holds besides its words: how each kind is found, and how it gets back in."""
