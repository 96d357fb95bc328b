"""The Ops protocol in PyTorch: for training, and for decoding on a GPU."""
