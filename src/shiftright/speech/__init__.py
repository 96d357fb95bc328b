"""Speech: audio in, windows and their timestamps, transcripts out."""
