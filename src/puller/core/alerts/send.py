"""Tell the outside world: alerts and the heartbeat. Neither can fail a pull."""

import html
import os
from collections.abc import Callable
from contextlib import closing
from typing import Any

from ..clock import for_seconds
from ..database import Database, Steps
from ..errors import PullerError
from ..http import Http

TIMEOUT = 10
SECONDS_FOR_ALERTS = 30


def secret_setting(db: Database, name: str) -> str | None:
    """From the vault, or where there is none, from PULLER_<NAME>."""
    secret = db.call("_secret", f"setting:{name}")
    if secret and "error" in secret:
        raise PullerError(f"The vault cannot open {name}. Set it again: puller config set {name}")
    return secret["value"] if secret else os.environ.get(f"PULLER_{name.upper()}", "").strip()


def send_heartbeat(db: Database, say: Callable[[str], None]) -> None:
    try:
        if url := secret_setting(db, "heartbeat_url"):
            _send(db, url)
    except PullerError as error:
        say(f"The heartbeat was not delivered: {error}")


def send_alerts(db: Database, say: Callable[[str], None]) -> Steps[None]:
    """Delivery is at least once, and in order."""
    try:
        url = secret_setting(db, "alert_url")
    except PullerError as error:
        say(str(error))
        return
    if not url:
        return
    db.call("_queue_alerts")
    yield
    in_time = for_seconds(SECONDS_FOR_ALERTS)
    while in_time() and (alert := db.call("_next_alert")):
        try:
            _send(db, url, message(alert["state"], alert["alarm"]))
        except PullerError as error:
            db.call("_alert_sent", alert["position"], str(error))
            say(f"An alert was not delivered, and will be sent again: {error}")
            yield
            return
        db.call("_alert_sent", alert["position"], None)
        yield


def message(state: str, alarm: dict[str, Any]) -> dict[str, Any]:
    """Slack shows `text`, and a workflow can read `alarm`."""
    if state == "raised":
        text = f"[{alarm['severity']}] {alarm['kind']}: {alarm['summary']}\n{alarm['next_step']}"
    else:
        text = f"[recovered] {alarm['kind']}: {alarm['summary']}"
    # A workflow may forward any field to a chat, so those with users' text are made safe too.
    safe = {**alarm, **{name: _unpingable(alarm[name]) for name in ("summary", "next_step")}}
    return {"text": _unpingable(text), "state": state, "alarm": safe}


def _unpingable(text: str) -> str:
    """Slack pings on <!channel>. Others ping on @channel, unless a zero-width space parts it."""
    return html.escape(text, quote=False).replace("@", "@\u200b")


def _send(db: Database, url: str, body: object | None = None) -> None:
    with closing(Http(db.poll, TIMEOUT)) as http:
        status = http.send(url, {}, 2**20, body).status
    if not 200 <= status < 300:
        raise PullerError(f"the server answered {status}")
