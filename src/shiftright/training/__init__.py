"""Training with teacher forcing. Importing this package does not import PyTorch."""
