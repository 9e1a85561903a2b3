# The puller with its own Postgres. See docs/docker.md.
services:
  puller:
    build: .
    environment:
      N8N_URL: ${N8N_URL:-http://n8n:5678}
      # Named for its source, so that "puller source add" never offers it to another n8n.
      N8N_API_KEY_MAIN: ${N8N_API_KEY:-}
      PULLER_CONSOLE_TOKEN: ${PULLER_CONSOLE_TOKEN:-}
      PULLER_CONSOLE_VIEWER_TOKEN: ${PULLER_CONSOLE_VIEWER_TOKEN:-}
      # The name by which another container, such as Prometheus, reaches the console.
      PULLER_CONSOLE_HOSTS: puller
    ports:
      - "127.0.0.1:8765:8765"
    volumes:
      - puller-data:/var/lib/n8n-puller
    init: true
    restart: unless-stopped
    stop_grace_period: 90s
    shm_size: 256mb
    security_opt:
      - no-new-privileges:true

volumes:
  puller-data:
