"""Getting the puller into a database, and keeping it running there."""
