"""A recorded lead network, served by a fake n8n."""
