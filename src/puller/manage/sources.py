"""Add sources, and try their keys before they are stored."""

import json
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from urllib.parse import urlsplit

from ..core.errors import KeyRefused, PullerError, Unanswered
from ..core.http import Http
from ..core.n8n.access import Access
from ..core.n8n.client import N8n
from ..core.pull.source import open_access
from ..hosts import vault
from ..hosts.psycopg import Psycopg


@contextmanager
def client(db: Psycopg, source: str, access: Access) -> Iterator[N8n]:
    timeout = db.call("_config")["request_timeout"]
    with closing(Http(db.poll, timeout, access.proxy, access.ca)) as http:
        n8n = N8n(source, access, http)
        try:
            yield n8n
        except Unanswered as error:
            raise PullerError(n8n.explain(error)) from None


def try_key(db: Psycopg, source: str, access: Access) -> bool:
    """Raises unless the key can pull. Returns whether it can also list workflows."""
    if access.expires_at and access.expires_at < datetime.now(UTC):
        raise KeyRefused(
            f"The key expired on {access.expires_at:%Y-%m-%d}. "
            "Make a new one in n8n, under Settings > n8n API."
        )
    with client(db, source, access) as n8n:
        scope = "execution:list"
        try:
            n8n.check()
            scope = "execution:read"
            n8n.sighting(2**31 - 1)
        except KeyRefused as refusal:
            cause = f"lacks the scope {scope}" if refusal.status == 403 else "is wrong or revoked"
            raise KeyRefused(
                f"n8n at {access.url} refused the key ({refusal.status}): it {cause}. Make one "
                "with execution:list, execution:read and workflow:list, under Settings > n8n API."
            ) from None
        try:
            next(n8n.workflows())
        except (KeyRefused, Unanswered):
            return False
    return True


def add(db: Psycopg, source: str, access: Access) -> bool:
    """Also replaces the key of a source that has this URL already."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}", source):
        raise PullerError(
            "A source's name has up to 63 letters, digits, dots, dashes and underscores, "
            "such as main."
        )
    for other in db.rows("SELECT source, url, removed_at FROM puller.sources"):
        if other["source"] == source and other["url"] != access.url and not other["removed_at"]:
            raise PullerError(
                f'Source "{source}" is {other["url"]}. For another n8n, choose another name. '
                f"If this one has moved, first run: puller source remove {source}"
            )
        if other["source"] != source and other["url"] == access.url:
            raise PullerError(
                f'{access.url} is stored as source "{other["source"]}", and a second name would '
                f"double its events. Use: puller source add {other['source']} --url {access.url}"
            )
    return save(db, source, access)


def save(db: Psycopg, source: str, access: Access) -> bool:
    _refuse_anothers_key(db, source, access)
    lists_workflows = try_key(db, source, access)
    expiry = access.expires_at and access.expires_at.isoformat()
    with db.conn.transaction():
        sealed = vault.kind(db)
        db.call("_save_source", source, access.url, None if sealed else access.outline(), expiry)
        if sealed:
            vault.seal(db, f"source:{source}", json.dumps(asdict(access)))
    return lists_workflows


def _refuse_anothers_key(db: Psycopg, source: str, access: Access) -> None:
    """N8N_API_KEY may still hold the key of the n8n added before, which this one must not get."""
    for name in db.call("_source_names"):
        try:
            other = open_access(db, name)
        except PullerError:
            continue
        elsewhere = urlsplit(other.url).hostname != urlsplit(access.url).hostname
        if name != source and other.key == access.key and elsewhere:
            raise PullerError(
                f'That is the key of source "{name}", so it was not sent to {access.url}. '
                "Unset N8N_API_KEY, and give this n8n's own key."
            )
