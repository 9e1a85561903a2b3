"""Dismissals, and what the receiver of alerts has been told."""

from collections.abc import Iterable

from ..database import Database, Row, Texts


def apply_dismissals(db: Database) -> bool:
    result: bool = db.call("apply_dismissals")
    return result


def get_alert_state(db: Database, url_hash: str) -> Row | None:
    result: Row | None = db.call("get_alert_state", url_hash=url_hash)
    return result


def record_alerts_sent(db: Database, alerts: list[Row]) -> None:
    db.call("record_alerts_sent", alerts=alerts)


def record_delivery(
    db: Database, *, error: str | None, refused: Iterable[str], wait_seconds: int
) -> bool:
    result: bool = db.call(
        "record_delivery", error=error, refused=Texts(refused), wait_seconds=wait_seconds
    )
    return result


def get_delivery_error(db: Database) -> str | None:
    return db.call_for_text("get_delivery_error")
