"""One training step: the network, the loss, the optimisers and the schedule."""
