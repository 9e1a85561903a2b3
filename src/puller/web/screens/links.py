"""Links that several screens make."""

from collections.abc import Iterable

from ..tables import Link
from ..visit import Visit


def execution_link(visit: Visit, source: str, number: int, id: int | None = None) -> Link:
    """`id` is that of puller.executions, which settles a number that n8n has issued twice."""
    return Link(str(number), visit.url("execution", number=number, source=source, id=id))


def lead_links(visit: Visit, keys: Iterable[str | None]) -> list[Link]:
    return [Link(key, visit.url("lead", key=key)) for key in keys if key]


def workflow_link(visit: Visit, source: str, workflow_id: str, name: str, **more: str) -> Link:
    return Link(name, visit.url("workflow", source=source, workflow=workflow_id, **more))
