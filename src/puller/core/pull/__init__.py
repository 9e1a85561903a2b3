"""From n8n to the archive. Read plan.py first, and then tick.py."""
