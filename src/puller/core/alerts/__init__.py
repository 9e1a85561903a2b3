"""Telling the outside world: alerts and the heartbeat."""
