"""For a long run: SCHEDULES=10000 scripts/test tests/pull/test_simulation.py"""

import os

import pytest

from puller.core.discover import Discovery
from puller.core.n8n import Page

from .simulation import simulate

SCHEDULES = int(os.environ.get("SCHEDULES", "80"))
BATCH = 20


@pytest.mark.parametrize("first", range(0, SCHEDULES, BATCH))
def test_every_execution_is_stored_once_or_is_a_true_gap(new_store, first):
    simulate(new_store("psycopg"), range(first, first + BATCH))


def nothing(*_, **__):
    yield


def first_page_only(discovery, floor):
    page = next(discovery.n8n.pages())
    discovery.see_page(page)
    yield
    return Page([], 0, None, None)


@pytest.mark.parametrize(
    ("part", "broken"),
    [("probe_holes", nothing), ("recheck_open", nothing), ("_list_head", first_page_only)],
)
def test_the_simulation_fails_when_discovery_is_broken(new_store, monkeypatch, part, broken):
    monkeypatch.setattr(Discovery, part, broken)
    with pytest.raises(AssertionError, match=r"lost|not in open_ids|could fill"):
        simulate(new_store("psycopg"), range(80))
