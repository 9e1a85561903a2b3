"""Rules, timelines and erasure: the work on leads that happens outside a pull."""
