"""An HTTP server for OpenAI and LibreTranslate clients. app.py puts it together."""
