"""Write suggestions as a rules file.

The text sets nothing above its first table, so users can paste it at the end of their own file.
"""

import re
from collections import Counter
from textwrap import wrap
from typing import Any

from ...core import keys
from ...core.plurals import counted
from ..rules_file import RulesFile
from ..rules_text import Table, table_lines, toml
from .clients import Client
from .entrances import Entrance
from .fields import PERSONAL, find_fields
from .sales import Sale, place_of
from .suggest import Suggestions


def suggestions_text(found: Suggestions, in_force: RulesFile) -> str:
    entrances = sorted(found.entrances, key=lambda entrance: bool(entrance.doubt))
    blocks = [_heading(found)]
    blocks += [_client(client) for client in found.clients]
    blocks += [_entrance(entrance, found) for entrance in entrances]
    if found.sales:
        blocks += _sales(found, in_force)
    if found.left_out:
        lines = (f"#   {toml(w.name)}: {_printable(why)}" for w, why in found.left_out.items())
        blocks.append(["# Left out:", *lines])
    return "\n\n".join("\n".join(lines) for lines in blocks)


def _heading(found: Suggestions) -> list[str]:
    read = [workflow for workflow in found.workflows if workflow.executions]
    executions = [execution for workflow in read for execution in workflow.executions]
    text = (
        f"Suggested from {counted(len(executions), 'execution')} of "
        f"{counted(len(read), 'workflow')} ({sum(e.bytes for e in executions) / 1e6:.1f} MB)."
    )
    if partial := sum(workflow.is_partial for workflow in found.workflows):
        text += (
            f" Of {counted(partial, 'workflow')}, only the latest executions were read; see"
            " --latest. The counts are of what was read, and the rules apply to the whole archive."
        )
    return _comment(text + " Tests in the editor and retries were not read. Samples are masked.")


def _client(client: Client) -> list[str]:
    about = _comment(f"{counted(len(client.workflows), 'workflow')} with this tag.")
    lines = table_lines("[[client]]", {"name": client.name, "tags": client.tags})
    return about + _off_if_in_doubt(client.doubt, lines)


def _entrance(entrance: Entrance, found: Suggestions) -> list[str]:
    workflow, country, fields = entrance.workflow, found.countries[entrance], find_fields(entrance)
    own = found.own.items_in(entrance)
    people = {person.key for item, person in entrance.people.items() if item not in own}
    about = _comment(
        f"{counted(len(people), 'person', 'people')} in {len(entrance.executions):,} of "
        f"{counted(len(workflow.executions), 'execution')}."
        + (" Most had come in through other workflows." if entrance.event == "seen" else "")
        + (f" The where keeps out {counted(len(own), 'item')} from you or a buyer." if own else "")
    )
    samples: list[tuple[str, int, str]] = [
        (c.kind, len(c.by_item), _masked(min(next(iter(c.by_item.values())).values())))
        for c in entrance.keys
    ]
    samples += [(name, len(f.samples), _sample(name, f.samples)) for name, f in fields.items()]
    about += [
        f"#   {name:<10} {counted(count, 'item'):>11}, such as {sample}"
        for name, count, sample in samples
    ]

    rule: Table = {"event": entrance.event, **place_of(workflow, entrance.output)}
    if where := " && ".join(filter(None, [_has_a_person(entrance), found.own.where(entrance)])):
        rule["where"] = where
    rule["key"] = entrance.key_tables
    rule |= {"country": country.region} if country.region else {}
    rule["fields"] = {name: each.value for name, each in fields.items()}
    return (
        about + _comment(country.doubt or "") + _off_if_in_doubt(entrance.doubt, _rule_lines(rule))
    )


def _has_a_person(entrance: Entrance) -> str | None:
    """A `where` that skips items without a person, if so many of them would raise an alarm."""
    if len(entrance.people) >= 0.9 * len(entrance.output.executions):
        return None
    tests = {"email": '@ like_regex "@"', "phone": '@ like_regex "[0-9]" || @ > 0'}
    each = [f"exists({key.column.path} ? ({tests[key.kind]}))" for key in entrance.keys]
    return each[0] if len(each) == 1 else f"({' || '.join(each)})"


def _sales(found: Suggestions, in_force: RulesFile) -> list[list[str]]:
    blocks = [
        _comment(
            "Likely sales. Only you know what is money, so they are off. Check each, remove the # "
            "before its lines, and see the totals with: puller rules try FILE"
        )
    ]
    regions = Counter(guess.region for guess in found.countries.values() if guess.region)
    regions.update(rule["country"]["region"] for rule in in_force.rules if "country" in rule)
    country = {"country": regions.most_common(1)[0][0]} if regions else {}
    links: list[Table] = []
    for sale in found.sales:
        if sale.link and sale.link not in links:
            links.append(sale.link)
            about = _comment("A sale below knows only an id. This ties the id to its person.")
            blocks.append(about + _switched_off(_rule_lines(_with_country(sale.link, country))))
        blocks.append(_sale(sale, country))

    declared = in_force.declarations
    events = {rule["event"] for rule in in_force.rules}
    events |= {entrance.event for entrance in found.entrances if not entrance.doubt}
    if "submissions" not in declared and "received" in events:
        blocks.append(_switched_off(table_lines("[submissions]", {"event": "received"})))
    if all(each["event"] != "sold" for each in declared.get("sales", ())):
        fields = {name for sale in found.sales for name in sale.rule["fields"]}
        table = {"event": "sold", "amount": "price"}
        table |= {name: name for name in ("buyer", "order") if name in fields}
        blocks.append(_switched_off(table_lines("[[sale]]", table)))
    return blocks


def _sale(sale: Sale, country: Table) -> list[str]:
    about = _comment(f"{counted(len(sale.amounts), 'amount')}, such as {toml(sale.amounts[0])}.")
    return about + _switched_off(_rule_lines(_with_country(sale.rule, country)))


def _with_country(rule: Table, country: Table) -> Table:
    return rule | country if any("phone" in table for table in rule["key"]) else rule


def _rule_lines(rule: Table) -> list[str]:
    key = rule["key"] if len(rule["key"]) > 1 else rule["key"][0]
    return table_lines("[[rule]]", rule | {"key": key})


def _sample(field: str, values: list[Any]) -> str:
    """The commonest value. It is masked, unless several people share it, as they do a campaign."""
    [(text, count)] = Counter(map(keys.text, values)).most_common(1)
    is_shared = count > 2 and field not in PERSONAL and not re.search(r"@|^\+", text)
    return toml(text if len(text) <= 40 else f"{text[:37]}...") if is_shared else _masked(text)


def _masked(text: str) -> str:
    """Such as a***@e***.com, +44 **** ****23 or A*** L***."""
    if keys.TYPED_PHONE.fullmatch(text):
        return _printable(text[:3] + re.sub(r"\d(?=.*\d.*\d)", "*", text[3:]))
    if address := keys.email(text):
        mailbox, _, domain = address.rpartition("@")
        return f"{mailbox[0]}***@{domain[0]}***.{domain.rpartition('.')[2]}"
    return _printable(" ".join(f"{word[0]}***" for word in text.split()[:3]))


def _off_if_in_doubt(doubt: str | None, lines: list[str]) -> list[str]:
    return _comment(f"Off: {doubt}") + _switched_off(lines) if doubt else lines


def _switched_off(lines: list[str]) -> list[str]:
    """Comment the lines out. No space follows the #, which tells them from explanations."""
    return [f"#{line}" for line in lines]


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in wrap(_printable(text), 98)]


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)
