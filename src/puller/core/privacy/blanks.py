"""What stands in the place of an erased value or record."""

from typing import Any

from ..json_tree import dig

ERASED = "[erased]"
MODEL_USAGE = ("tokenUsage", "tokenUsageEstimate")


def blank_record(record: Any) -> dict[str, Any]:
    """A call to a model keeps its model and token counts, which say nothing of a person."""
    blank: dict[str, Any] = {ERASED: True}
    blank |= {name: record[name] for name in MODEL_USAGE if dig(record, name)}
    if dig(record, "estimatedTokens") and isinstance(model := dig(record, "options", "model"), str):
        blank |= {"estimatedTokens": record["estimatedTokens"], "options": {"model": model}}
    return blank


def is_blank(record: Any) -> bool:
    return type(record) is dict and ERASED in record


def blank_item(entry: dict[str, Any]) -> None:
    """An item keeps its place and its pairing, so that others keep their lineage."""
    entry["json"] = blank_record(entry.get("json"))
    entry.pop("binary", None)
