"""The commands that change the store, and the ones that talk to n8n outside a tick."""
