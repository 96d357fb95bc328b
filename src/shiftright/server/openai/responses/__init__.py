"""The Responses API, as a mapping onto chat completions."""
