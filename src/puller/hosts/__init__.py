"""The two ways in which the core reaches the database."""
