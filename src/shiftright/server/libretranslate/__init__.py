"""LibreTranslate's protocol for texts, files and language detection."""
