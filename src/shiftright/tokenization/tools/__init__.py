"""Tool calls as text: how a chat template writes them, and how they are read back."""
