"""Hand a secret to the database without it reaching a log. See sql/10_base/40_vault.sql."""

from ..core.store import settings
from .psycopg import Psycopg


def save_secret(db: Psycopg, name: str, secret: str) -> None:
    with db.conn.transaction():
        db.conn.execute("CREATE TEMPORARY TABLE incoming (value text) ON COMMIT DROP")
        with db.conn.cursor().copy("COPY pg_temp.incoming FROM STDIN") as copy:
            copy.write_row([secret])
        settings.save_incoming_secret(db, name)
