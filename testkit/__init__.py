"""What tests stand on: a real Postgres, a fake n8n and a real one."""
