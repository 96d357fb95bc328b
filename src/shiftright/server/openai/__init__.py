"""OpenAI's protocol for models, completions, chat completions and audio."""
