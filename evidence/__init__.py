"""Measurements of the puller against a real n8n: `scripts/bench` and `scripts/proof`."""
