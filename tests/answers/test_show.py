"""puller show."""

import json

from testkit.flows import add, item, run
from testkit.stage import Stage


def test_a_failed_execution_with_its_parent_retry_and_model(call_centre):
    text = call_centre.ok("show", 20)
    assert "Execution 20 of Qualify and route in main: error" in text
    assert "Failed at Get bids" in text
    assert "Parent: 19 (Mail intake, error)" in text
    assert "Retries: 47 (Qualify and route, success)" in text
    assert "Leads: una_odell@example.com" in text
    assert "OpenAI Chat Model called gpt-4o-mini" in text
    assert "Children: 20 (Qualify and route, error)" in call_centre.ok("show", 19)


def test_json_has_the_runs_in_order_and_marks_copies(call_centre):
    shown = json.loads(call_centre.ok("show", 47, "--json", "--node", "Best bid"))
    assert (shown["execution_id"], shown["retried"]["execution_id"]) == (47, 20)
    runs = [(run["node"], run["is_copy"]) for run in shown["runs"]]
    assert runs[5:7] == [("Out of hours?", True), ("Get bids", False)]
    assert shown["runs"][6]["duration"] == 0.027
    assert [each["json"]["buyer"] for each in shown["items"]] != []


def test_an_error_inside_a_successful_execution_is_shown(call_centre):
    runs = json.loads(call_centre.ok("show", 4, "--json"))["runs"]
    assert [run["node"] for run in runs if run["error"]] == ["Rank bids"]


def test_mistakes_say_what_to_do(call_centre):
    assert "Get bids" in call_centre.cli("show", 20, "--node", "get bid").output
    assert "not in the store" in call_centre.cli("show", 9999).output
    assert "These are known: main" in call_centre.cli("show", 1, "--source", "x").output


def test_what_is_not_stored_says_why(store, n8n):
    n8n.add()
    n8n.skip()
    n8n.add("running")
    store.catch_up()
    assert "has not ended" in store.cli("show", 3).output
    assert "n8n never showed" in store.cli("show", 2).output


def test_an_id_of_two_sources_needs_the_source(store, n8n):
    with Stage().serving() as other:
        store.add_source(other, "other")
        n8n.add()
        add(other, Work=run(0, [item(note="\x1b[2Jhello")]))
        store.catch_up()
    assert "main, other" in store.cli("show", 1).output
    shown = store.ok("show", 1, "--source", "other", "--node", "Work")
    assert "hello" in shown and "\x1b" not in shown


def test_node_times_outlive_the_payload(store, n8n):
    add(n8n, second=-40 * 86_400, Work=run(-40 * 86_400, [item()], executionTime=1234))
    store.set("keep_payloads", "30 days")
    store.catch_up()
    assert "1,234" in store.ok("show", 1)
    assert "expired" in store.cli("show", 1, "--node", "Work").output
