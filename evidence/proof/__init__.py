"""The evidence for each guarantee, with a check that fails if it does not hold."""
