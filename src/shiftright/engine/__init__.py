"""The scheduler, its admission policy, its jobs and their KV cache."""
