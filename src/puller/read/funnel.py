"""How far the leads of a period came, split by a field, with the sum of another."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from itertools import zip_longest

from ..hosts.psycopg import Psycopg
from .lead_list import LeadDate
from .period import Period


@dataclass(frozen=True)
class Question:
    period: Period
    date: LeadDate | None
    date_of_event: str | None  # in place of `date`: a type, whose latest event dates the lead
    steps: list[str]  # event types
    split: str | None  # a field. Without one, the workflow of each lead's first event.
    sum: str | None  # a field
    sum_status: str | None  # only leads that have this status now add to the sum


@dataclass(frozen=True)
class Group:
    value: str | None
    leads: int
    reached: list[int]  # for each step, the leads that have such an event
    total: Decimal | None
    with_status: int  # the leads that have the sum's status now


QUERY = r"""
    WITH chosen AS MATERIALIZED (
        SELECT CASE WHEN %(split)s::text IS NULL THEN first_workflow
                    ELSE left(fields ->> %(split)s, 200) END AS value, types,
               status = %(sum_status)s AS has_status,
               CASE WHEN fields ->> %(sum)s ~ '^-?[0-9]{1,30}(\.[0-9]{1,30})?$'
                     AND status = coalesce(%(sum_status)s, status)
                    THEN (fields ->> %(sum)s)::numeric END AS amount
        FROM puller.leads l, LATERAL (
            SELECT array_agg(type) AS types,
                   max(occurred_at) FILTER (WHERE type = %(date_of_event)s) AS event_at,
                   (array_agg(source || ' ' || workflow_id ORDER BY timeline_order))[1] AS first
            FROM puller.lead_events WHERE lead_key = l.lead_key) events
        LEFT JOIN (SELECT source || ' ' || workflow_id AS first,
                          coalesce(name, workflow_id) AS first_workflow
                   FROM puller.workflows) workflows USING (first)
        WHERE {date} >= %(start)s AND {date} < %(end)s
          AND (%(date_of_event)s::text IS NULL OR lead_key = ANY (ARRAY(
              SELECT lead_key FROM puller.lead_events
              WHERE type = %(date_of_event)s
                AND occurred_at >= %(start)s AND occurred_at < %(end)s)))
    )
    SELECT value, min(leads) AS leads, min(total) AS total, min(with_status) AS with_status,
           array_agg(reached ORDER BY place) FILTER (WHERE place IS NOT NULL) AS reached
    FROM (SELECT value, place, count(*) AS leads, sum(amount) AS total,
                 count(*) FILTER (WHERE has_status) AS with_status,
                 count(*) FILTER (WHERE step = ANY (types)) AS reached
          FROM chosen
          LEFT JOIN unnest(%(steps)s::text[]) WITH ORDINALITY steps (step, place) ON true
          GROUP BY 1, 2) counted
    GROUP BY value ORDER BY 3 DESC NULLS LAST, 2 DESC, 1
"""


def groups(db: Psycopg, question: Question) -> list[Group]:
    """Each lead is in one group, and adds its latest value to the sum once."""
    period = question.period
    rows = db.named_rows(
        QUERY.replace("{date}", question.date or "event_at"),
        {**vars(question), "start": period.start, "end": period.end},
    )
    return [Group(**{**row, "reached": row["reached"] or []}) for row in rows]


def added_up(value: str | None, some: Iterable[Group]) -> Group:
    some = list(some)
    totals = [group.total for group in some if group.total is not None]
    return Group(
        value,
        sum(group.leads for group in some),
        [sum(counts) for counts in zip_longest(*(group.reached for group in some), fillvalue=0)],
        sum(totals, Decimal()) if totals else None,
        sum(group.with_status for group in some),
    )
