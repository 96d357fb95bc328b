"""What happens before the first step of a new or a resumed run."""
