"""Choose the format of a receiver, and turn alerts into the posts that it understands."""

import html
from collections.abc import Sequence
from urllib.parse import urlsplit

from ..errors import PullerError
from .alert import Alert, Post, sample_alert
from .digest import largest_digest
from .receivers import RECEIVERS, json_body, json_headers, unpingable

__all__ = ["FORMATS", "Alert", "Post", "choose_format", "make_posts", "sample_alert"]

FORMATS = ("auto", "json", "slack", "discord", "google_chat", "teams", "ntfy")


def choose_format(setting: str, url: str) -> str:
    """Never "auto": that is decided by the URL's host."""
    if setting not in FORMATS:
        raise PullerError(
            f'The alert format "{setting}" is unknown. Choose one of {", ".join(FORMATS)}, and '
            "run: puller config set alert_format NAME"
        )
    if setting != "auto":
        return setting
    host = _host(url)
    for name, receiver in RECEIVERS.items():
        if any(host == known or host.endswith(f".{known}") for known in receiver.hosts):
            return name
    return "json"


def make_posts(format: str, url: str, alerts: Sequence[Alert]) -> list[Post]:
    """`alerts` come worst first. A digest tells as many of the first as fit, and at least one."""
    format = choose_format(format, url)
    if format == "json":
        return [Post(url, json_headers(), _json_alert(alert), (alert,)) for alert in alerts]
    if not alerts:
        return []
    receiver = RECEIVERS[format]
    digest = largest_digest(alerts, receiver.fits)
    told = tuple(alerts[: len(digest.entries)])
    return [Post(receiver.url(url), receiver.headers(digest), receiver.body(digest), told)]


def _host(url: str) -> str:
    try:
        return (urlsplit(url).hostname or "").rstrip(".")
    except ValueError:  # the request will say what is wrong with it
        return ""


def _json_alert(alert: Alert) -> bytes:
    """A chat shows `text`, and a workflow can read `alarm`."""
    alarm = {name: alert.alarm[name] for name in ("id", "kind", "severity", "source", "since")}
    # A workflow may forward any field to a chat, so those with users' text are made safe too.
    alarm |= {name: _escape(alert.alarm[name]) for name in ("summary", "next_step")}
    lines = [f"[{alert.tag}] {alarm['kind']}: {alert.alarm['summary']}", alert.advice]
    text = _escape("\n".join(filter(None, lines)))
    return json_body({"text": text, "state": alert.state, "alarm": alarm})


def _escape(text: str) -> str:
    """Slack pings on <!channel>."""
    return unpingable(html.escape(text, quote=False))
