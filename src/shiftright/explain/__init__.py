"""A record of one decode, from the input text to each chosen token, and its displays."""
