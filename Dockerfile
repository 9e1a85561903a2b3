FROM debian:12

WORKDIR /opt/n8n-puller
COPY . .
# Debian's package makes a cluster of its own, which nothing here uses.
RUN PIP_NO_CACHE_DIR=1 scripts/setup run \
    && pg_dropcluster --stop 15 main \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/*

# The PG variables let psql and pg_dump find the database without arguments.
ENV PATH=/opt/n8n-puller/.venv/bin:$PATH \
    LANG=C.UTF-8 \
    PULLER_HOME=/var/lib/n8n-puller \
    PULLER_CONSOLE_ADDRESS=0.0.0.0 \
    PULLER_CONSOLE_PORT=8765 \
    PGHOST=/var/lib/n8n-puller/data \
    PGUSER=postgres \
    PGDATABASE=puller
VOLUME /var/lib/n8n-puller
EXPOSE 8765

HEALTHCHECK --interval=30s --timeout=20s --start-period=2m \
    CMD ["/opt/n8n-puller/scripts/container-health"]
CMD ["/opt/n8n-puller/scripts/container"]
