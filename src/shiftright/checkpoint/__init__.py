"""Finding and reading Hugging Face model folders."""
