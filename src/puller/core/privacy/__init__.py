"""What is taken out of an execution before it is stored: credentials and erased people."""
