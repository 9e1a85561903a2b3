"""What to tell the receiver: the difference between what is open and what it was told."""

from collections.abc import Collection
from dataclasses import dataclass

from ..database import Row
from .alert import Alert

REMIND_AFTER = 3600  # seconds, for more of the same


@dataclass(frozen=True)
class OpenAlarm:
    alarm: Row
    newest: int | None  # rises when it happens again
    causes: list[str]  # the kinds of error in what the receiver has not been told of


@dataclass(frozen=True)
class SentAlarm:
    alarm: Row
    newest: int | None
    causes: list[str]
    age: float


def decide(
    open_alarms: Collection[OpenAlarm],
    sent: Collection[SentAlarm],
    *,
    muted: Collection[str],
    dismissed: Collection[str],
    refused: Collection[str],
    silent_sources: Collection[str],
) -> list[Alert]:
    """Worst first. `dismissed` are the ids of alarms that were dismissed since their last alert."""
    told = {each.alarm["id"]: each for each in sent}
    alerts = [
        Alert("raised", each.alarm)
        for each in open_alarms
        # By the time that this one could arrive, it would no longer be true.
        if each.alarm["kind"] != "alerts_failing"
        and (each.alarm["id"] in dismissed or _is_news(each, told.get(each.alarm["id"])))
    ]
    for id in told.keys() - {each.alarm["id"] for each in open_alarms}:
        alarm = told[id].alarm
        if id in dismissed:
            alerts.append(Alert("dismissed", alarm))
        elif not (alarm["kind"] == "workflow_quiet" and alarm["source"] in silent_sources):
            alerts.append(Alert("recovered", alarm))  # unless it is only held back

    def urgency(alert: Alert) -> tuple[object, ...]:
        alarm = alert.alarm
        is_minor = alarm["severity"] != "critical"
        return (
            alert.state != "raised",
            is_minor,
            alarm["id"] in refused,
            alarm["since"] or "",
            alarm["id"],
        )

    return sorted((alert for alert in alerts if alert.alarm["id"] not in muted), key=urgency)


def _is_news(now: OpenAlarm, told: SentAlarm | None) -> bool:
    if told is None:
        return True
    if told.causes and not set(now.causes) <= set(told.causes):
        return True
    if now.newest is None:
        has_grown = now.alarm["summary"] != told.alarm["summary"]
    else:
        has_grown = now.newest > (told.newest or 0)
    return has_grown and told.age >= REMIND_AFTER
