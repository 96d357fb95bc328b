"""From users' text to the sentences that a model can translate, and back."""
