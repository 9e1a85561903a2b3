"""The pull itself. It also runs inside Postgres: standard library, requests, relative imports."""
