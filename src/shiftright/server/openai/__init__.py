"""OpenAI's protocol for models, completions and chat completions."""
