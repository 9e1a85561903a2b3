"""Speed, memory and size, each beside its target."""
