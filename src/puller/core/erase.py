"""Blank an erased person out of a payload, and leave everyone else in it.

Only salted hashes of the person's email, phone or text key are kept. So every value is scanned
for things that look like one, and those are hashed. From each mention we climb to the largest
record that is about this person alone: a whole item, or one row of a batch.
"""

import hashlib
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from . import values

ERASED = "[erased]"

EMAIL = re.compile(r"(?<![\w.+'-])[\w.+'-]{1,64}+@[\w-]+(?:\.[\w-]+)*")
PHONE = re.compile(r"\+?\(?\d(?:[ ().\u00a0-]{0,3}\d){6,}")
WORD = re.compile(r"\w[\w.-]*\w|\w")
ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")
CONTACT_FIELD = re.compile(r"mail|phone|mobile|^tel", re.I)
NAME_FIELD = re.compile(r"(full|lead|contact)?[ _]?name", re.I)
# Below these keys is users' data, where a record can go whole. Elsewhere only the mention goes.
RECORD_ROOTS = {"json", "context", "customData"}
TEXT_ROOTS = {"error", "binary", "fields", "parameters"}


@dataclass
class Found:
    """What is in a value: the person, not yet blanked; and somebody else, who must stay."""

    person: bool = False
    others: bool = False


class Eraser:
    def __init__(self, salt: str, fingerprints: dict[str, str]) -> None:
        self.salt = salt
        self.fingerprints = fingerprints
        self._has_text = "text" in fingerprints.values()
        self._names: set[str] = set()
        self._changed = False

    @classmethod
    def of(cls, salt: str, keys: set[str]) -> "Eraser":
        return cls(salt, {_fingerprint(salt, *_identify(key)): _identify(key)[0] for key in keys})

    def knows(self, key: str) -> bool:
        return bool(self.fingerprints) and self._is_person(*_identify(key))

    def erase(self, tree: Any) -> bool:
        """Change the tree in place, and say whether it changed."""
        if not self.fingerprints or not tree:
            return False
        self._names, self._changed = set(), False
        self._visit(tree, in_record=False, in_data=False)
        if self._names:
            self._erase_names(tree)
        return self._changed

    def _visit(self, node: Any, in_record: bool, in_data: bool) -> Found:
        found: dict[Any, Found] = {}
        for key, value in list(node.items() if type(node) is dict else enumerate(node)):
            if type(key) is str and in_record and self._scan(key, False).person:
                del node[key]
                self._changed = True
            elif type(value) in (dict, list):
                is_record = in_record or key in RECORD_ROOTS
                found[key] = self._visit(
                    value, is_record, is_record or in_data or key in TEXT_ROOTS
                )
            elif type(value) is str or (in_data and type(value) in (int, float)):
                contact = type(key) is int or bool(CONTACT_FIELD.search(key))
                found[key] = self._scan(values.text(value), in_data, contact)

        mentions = [key for key in found if found[key].person]
        if not mentions:
            return Found(others=any(each.others for each in found.values()))
        self._changed = True
        if in_record and type(node) is list and self._is_one_record(node, found):
            return Found(person=True)
        if in_record and type(node) is dict and not _is_another_persons(node, found):
            self._note_names(node, mentions)
            # A stray address beside the person's, such as an editor's, makes no second record.
            shared = [
                key
                for key, each in found.items()
                if each.others and (each.person or type(node[key]) in (dict, list))
            ]
            if not shared:
                return Found(person=True)
            if any(type(node[key]) not in (dict, list) for key in mentions if key not in shared):
                mentions += [key for key in node if key not in shared and key not in mentions]
        for key in mentions:
            node[key] = self._blank(node[key], found.get(key, Found()), in_data)
        if "json" in mentions:
            node.pop("binary", None)
        return Found(others=True)

    def _is_one_record(self, elements: list[Any], found: dict[Any, Found]) -> bool:
        """A list is a batch of people, unless it is one form's answers or one row's cells."""
        if all(type(e) is dict and e.keys() & {"value", "values", "answer"} for e in elements):
            fields = {str(e.get("name") or e.get("key") or e.get("label")): e for e in elements}
            if len(fields) == len(elements) and not any(
                e.keys() & {"email", "phone"} for e in elements
            ):
                return True
        if any(each.others for each in found.values()):
            return False
        rest = [e for index, e in enumerate(elements) if not found.get(index, Found()).person]
        return not rest or not (self._has_text or any(type(e) in (dict, list) for e in rest))

    def _scan(self, text: str, in_data: bool, contact_field: bool = False) -> Found:
        if "%" in text or "\\" in text:
            text = ESCAPE.sub(lambda m: chr(int(m[1], 16)) if m[1] else " ", unquote(text))
        found = Found()
        for address in EMAIL.findall(text) if "@" in text else ():
            mine = self._is_person("email", address.lower().lstrip("'"))
            found.person |= mine
            found.others |= not mine
        for number in PHONE.findall(text):
            mine = any(self._is_person(*_identify(part)) for part in {number, *number.split()})
            found.person |= mine
            found.others |= not mine and (contact_field or number.startswith("+"))
        if self._has_text and in_data:
            words = {text.strip().lower(), *WORD.findall(text.lower())}
            found.person |= any(self._is_person("text", word) for word in words)
        return found

    def _is_person(self, kind: str, value: str) -> bool:
        return _fingerprint(self.salt, kind, value) in self.fingerprints

    def _blank(self, value: Any, found: Found, in_data: bool) -> Any:
        """Text about several people loses the person's lines, or in a shared line, the mention."""
        if type(value) is dict:
            return {ERASED: True}
        if type(value) is not str or not found.others:
            return ERASED
        lines = value.split("\n")
        for number, line in enumerate(lines):
            here = self._scan(line, in_data)
            if here.person and here.others:
                for pattern in (EMAIL, PHONE, WORD):
                    line = pattern.sub(
                        lambda m: ERASED if self._scan(m[0], in_data).person else m[0], line
                    )
            lines[number] = ERASED if self._scan(line, in_data).person else line
        return "\n".join(lines)

    def _note_names(self, record: dict[str, Any], mentions: list[str]) -> None:
        if any(type(record[key]) not in (dict, list) for key in mentions):
            names = (value for key, value in record.items() if NAME_FIELD.fullmatch(key))
            self._names |= {n.strip() for n in names if type(n) is str and " " in n.strip()}

    def _erase_names(self, node: Any, in_data: bool = False) -> None:
        """The full name that stood beside the person's key also goes, except from a namesake."""
        if type(node) is dict and any(
            type(value) is str
            and CONTACT_FIELD.search(key)
            and self._scan(value, True, True).others
            for key, value in node.items()
        ):
            return
        for key, value in node.items() if type(node) is dict else enumerate(node):
            if type(value) in (dict, list):
                self._erase_names(value, in_data or key in RECORD_ROOTS or key in TEXT_ROOTS)
            elif type(value) is str and in_data:
                for name in sorted(self._names):
                    node[key] = node[key].replace(name, ERASED)


def _is_another_persons(record: dict[str, Any], found: dict[str, Found]) -> bool:
    """A record is about the email with the plainest field name: `email`, not `referrer_email`."""
    fields = [
        key
        for key, each in found.items()
        if (each.person or each.others)
        and CONTACT_FIELD.search(key)
        and type(record[key]) not in (dict, list)
    ]
    subject = min(fields, key=lambda key: ("mail" not in key.lower(), len(key)), default=None)
    return subject is not None and not found[subject].person


def _identify(key: str) -> tuple[str, str]:
    """A phone is known by its last ten digits, so that it matches without its country code."""
    if EMAIL.fullmatch(key):
        return "email", key.lower().lstrip("'")
    if PHONE.fullmatch(key):
        return "phone", (values.phone(key) or "")[-10:]
    return "text", key.lower()


def _fingerprint(salt: str, kind: str, value: str) -> str:
    return hashlib.sha256(f"{salt} {kind} {value}".encode(errors="replace")).hexdigest()
