"""Typed queries, on the public views only."""
