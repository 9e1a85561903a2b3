"""Change settings. The list, the defaults and the checks are in sql/settings.sql."""

from ..core.errors import PullerError
from ..core.n8n.access import web_address
from ..hosts import vault
from ..hosts.psycopg import Psycopg
from .suggest import nearest


def is_secret(db: Psycopg, name: str) -> bool:
    """Raises if there is no such setting."""
    kinds = db.value("SELECT jsonb_object_agg(name, kind) FROM puller._setting_list")
    if name not in kinds:
        raise PullerError(f'There is no setting "{name}".{nearest(name, kinds)}')
    return bool(kinds[name] == "secret")


def change(db: Psycopg, name: str, value: str | None) -> None:
    """None restores the default."""
    with db.conn.transaction():
        if is_secret(db, name):
            if value is None:
                db.call("_drop_secret", f"setting:{name}")
            elif vault.kind(db):
                vault.seal(db, f"setting:{name}", web_address(name, value))
                value = "(set)"
            else:
                raise PullerError(
                    f"This database has no vault for {name}. "
                    f"Set PULLER_{name.upper()} in the environment of puller run."
                )
        db.call("_configure", name, value)
