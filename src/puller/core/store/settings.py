"""Settings, and the vault."""

from dataclasses import dataclass

from ..database import Database


@dataclass(frozen=True)
class Config:
    cap: int
    probe_budget: int
    catch_up_budget: float
    request_timeout: float
    derive_timeout: float
    payload_limit: int
    secret_names: list[str]
    keep_names: list[str]
    alert_format: str


@dataclass(frozen=True, repr=False)
class Secret:
    value: str | None = None
    error: str | None = None  # why the vault cannot open it


def get_config(db: Database) -> Config:
    return Config(**db.call("get_config"))


def get_setting(db: Database, name: str) -> str | None:
    return db.call_for_text("get_setting", name=name)


def get_setting_kinds(db: Database) -> dict[str, str]:
    result: dict[str, str] = db.call("get_setting_kinds")
    return result


def change_setting(db: Database, name: str, *, value: str | None) -> None:
    db.call("change_setting", name=name, value=value)


def get_vault_kind(db: Database) -> str | None:
    return db.call_for_text("get_vault_kind")


def get_secret(db: Database, name: str) -> Secret | None:
    row = db.call("get_secret", name=name)
    return Secret(**row) if row else None


def save_incoming_secret(db: Database, name: str) -> None:
    db.call("save_incoming_secret", name=name)


def drop_secret(db: Database, name: str) -> None:
    db.call("drop_secret", name=name)


def get_role_suffix(db: Database) -> str | None:
    return db.call_for_text("get_role_suffix")
