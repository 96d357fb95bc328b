"""SRT and WebVTT, which differ only around the text of their cues."""
