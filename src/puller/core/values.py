"""The normalisers of keys and the casts of fields. Each gives None for "no value"."""

import math
import re
from collections.abc import Callable
from typing import Any

# What forms and sheets hold in place of an address. As keys, these would merge strangers.
PLACEHOLDERS = {"n/a", "na", "none", "null", "undefined", "unknown", "-"}
INVISIBLE = dict.fromkeys(map(ord, "\u200b\ufeff"))
NUMBER = re.compile(r"[+-]?(\d{1,30}(\.\d*)?|\.\d+)", re.ASCII)
BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def text(value: Any) -> str:
    if isinstance(value, dict | list):
        raise ValueError("it is an object or a list, not one value")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).lower() if isinstance(value, bool) else str(value).strip()


def lower(value: Any) -> str:
    return text(value).lower()


def email(value: Any) -> str | None:
    address = lower(value).translate(INVISIBLE).strip()
    return address if address and address not in PLACEHOLDERS else None


def phone(value: Any) -> str | None:
    return re.sub(r"[^0-9]", "", text(value)) or None


def number(value: Any) -> float | None:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    digits = text(value)
    if not digits:
        return None
    if not NUMBER.fullmatch(digits) or not math.isfinite(float(digits)):
        raise ValueError("it is not a plain number such as 1234.50")
    return float(digits) if "." in digits else int(digits)


def boolean(value: Any) -> bool | None:
    word = lower(value)
    if word and word not in BOOLEANS:
        raise ValueError("it is not true, false, yes, no, 1 or 0")
    return BOOLEANS.get(word)


NORMALISERS: dict[str, Callable[[Any], str | None]] = {"email": email, "phone": phone, "text": text}
CASTS: dict[str, Callable[[Any], Any]] = {
    **NORMALISERS,
    "lower": lower,
    "number": number,
    "boolean": boolean,
}
