"""What we know of n8n: its API, and the shape of an execution."""
