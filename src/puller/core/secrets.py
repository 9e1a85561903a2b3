"""A source's key and the secret settings: from the vault, or else the environment."""

import json
import os

from .database import Database
from .errors import PullerError
from .n8n.access import Access
from .store import settings, sources


def open_access(db: Database, source: str) -> Access:
    if secret := settings.get_secret(db, f"source:{source}"):
        if secret.value is None:
            raise PullerError(
                f'The vault cannot open the key of source "{source}" ({secret.error}). '
                "After a move to another server, copy puller.key there, or run: puller install && "
                f"puller source set-key {source}"
            )
        return Access(**json.loads(secret.value))
    if stored := sources.get_access_without_secrets(db, source):
        return Access.from_environment(source, stored, os.environ)
    raise PullerError(f'Source "{source}" has no key. Run: puller source set-key {source}')


def secret_setting(db: Database, name: str) -> str | None:
    if secret := settings.get_secret(db, f"setting:{name}"):
        if secret.value is None:
            raise PullerError(
                f"The vault cannot open {name}. Set it again: puller config set {name}"
            )
        return secret.value
    return os.environ.get(f"PULLER_{name.upper()}", "").strip() or None
