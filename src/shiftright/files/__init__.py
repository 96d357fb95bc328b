"""Reading users' text files, and writing results so that a failure loses nothing."""
