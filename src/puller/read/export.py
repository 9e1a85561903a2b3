"""All that the store holds on one lead, and nothing of any other. See docs/executions.md."""

from collections.abc import Iterator
from typing import Any

from ..core.json_tree import as_dict
from ..core.n8n.item_lines import ItemLines
from ..core.n8n.lineage import Item, Lineage
from ..hosts.psycopg import Psycopg
from .execution import SUMMARY, Summary, read_payload
from .find import mentioning
from .leads import Lead
from .own_data import NOTHING, WITHHELD, OwnData

FORMAT = 1


def export_lead(db: Psycopg, lead: Lead) -> dict[str, Any]:
    key = lead.lead_key
    own = OwnData(db, key, (f"{each.kind}:{each.value}" for each in lead.shared))
    own.look_up([lead.fields, lead.status, [[e.fields, e.status] for e in lead.events]])
    ids = mentioning(db, lead.identifiers)
    executions = [found for id in ids if (found := _execution(db, own, key, id))]
    return {
        "format": FORMAT,
        "exported_at": db.value("SELECT now()"),
        "lead_key": key,
        "status": own.without_others(lead.status),
        "fields": own.without_others(lead.fields),
        "first_seen_at": lead.first_seen_at,
        "last_event_at": lead.last_event_at,
        "identifiers": [each._asdict() for each in lead.identifiers],
        "shared_identifiers": [{"kind": each.kind, "value": each.value} for each in lead.shared],
        "events": [
            {
                **vars(event),
                "status": own.without_others(event.status),
                "fields": own.without_others(event.fields),
            }
            for event in lead.events
        ],
        "ai_calls": db.rows(
            "SELECT source, execution_id, node, model, started_at, input_tokens, output_tokens"
            " FROM puller.ai_calls WHERE id = ANY (%s) AND lead_key = %s ORDER BY started_at",
            *(ids, key),
        ),
        "executions": sorted(executions, key=lambda each: str(each["started_at"])),
    }


def _execution(db: Psycopg, own: OwnData, key: str, id: int) -> dict[str, Any] | None:
    [row] = db.rows(f"SELECT {SUMMARY} FROM puller.executions WHERE id = %s", id)
    summary = Summary(**row)
    payload, workflow = read_payload(db, id)
    own.look_up([payload, summary.error_message])
    leads_by_item = _leads_by_item(db, summary)
    items = list(_items(own, key, Lineage(payload, workflow), leads_by_item))
    leads = set().union(*leads_by_item.values())
    # An error may be about any lead of its execution, without naming them.
    error = own.without_others if leads == {key} else own.only_own
    message = error(summary.error_message)
    if not (items or key in leads or message not in (NOTHING, None)):
        return None
    return {
        **{name: value for name, value in row.items() if name != "id"},
        "error_message": summary.error_message and (WITHHELD if message is NOTHING else message),
        "items": items,
    }


def _leads_by_item(db: Psycopg, summary: Summary) -> dict[str, set[str]]:
    """By the name that ItemLines gives. A retry's copies are events of what it retries."""
    rows = db.rows(
        "SELECT concat_ws(' ', (extract(epoch FROM occurred_at) * 1000)::bigint, data -> 'order')"
        " AS item, array_agg(lead_key) AS leads FROM puller.lead_events"
        " WHERE source = %s AND workflow_id = %s AND execution_id = ANY (%s) GROUP BY 1",
        summary.source,
        summary.workflow_id,
        [summary.execution_id, summary.retry_of],
    )
    return {row["item"]: set(row["leads"]) for row in rows}


def _items(
    own: OwnData, key: str, lineage: Lineage, leads_by_item: dict[str, set[str]]
) -> Iterator[dict[str, Any]]:
    """An item on the line of only this lead is theirs. Of any other, only their records are."""
    lines = ItemLines(lineage)
    theirs: set[Item] = set()
    others: set[Item] = set()
    for item in lines.items():
        for lead in leads_by_item.get(lines.name(item), ()):
            (theirs if lead == key else others).update(lines.line(item))

    for item in lines.items():
        entry = as_dict(lineage.entry(item))
        content = {name: entry[name] for name in ("json", "binary") if name in entry}
        is_whole = item in theirs and item not in others and not lines.was_split(item)
        kept = own.without_others(content) if is_whole else own.only_own(content)
        if kept is not NOTHING:
            yield {**item._asdict(), "is_complete": kept == content, **kept}
