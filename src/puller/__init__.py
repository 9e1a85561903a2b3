"""Keeps every n8n execution in Postgres, with a history per lead and alarms."""
