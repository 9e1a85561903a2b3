"""Back the store up into one file, and restore it from there."""
