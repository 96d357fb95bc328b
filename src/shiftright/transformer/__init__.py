"""The Transformer, written once over the Ops protocol."""
