"""Hand a secret to the database without it reaching a log. See sql/vault.sql."""

from .psycopg import Psycopg


def kind(db: Psycopg) -> str | None:
    name: str | None = db.value("SELECT puller._vault()")
    return name


def seal(db: Psycopg, name: str, secret: str) -> None:
    with db.conn.transaction():
        db.conn.execute("CREATE TEMPORARY TABLE incoming (value text) ON COMMIT DROP")
        with db.conn.cursor().copy("COPY pg_temp.incoming FROM STDIN") as copy:
            copy.write_row([secret])
        db.call("_seal_incoming", name)
