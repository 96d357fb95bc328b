"""What goes to people and comes back from them: review lists, memories and glossaries."""
