"""What a run keeps on disk: the model's folder, the state and the copy of the data."""
