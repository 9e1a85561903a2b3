"""What is computed from the archive, after it is committed."""
