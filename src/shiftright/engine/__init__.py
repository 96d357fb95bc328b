"""The scheduler, its jobs and their cache slots."""
