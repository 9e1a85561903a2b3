"""A value from an upstream node is found through every form of pairing, and never guessed."""

from testkit.flows import ADA, BO, CY, UNPAIRED, add, events, failed_run, item, rule, run, source

ROWS = run(0, [item(email=ADA), item(email=BO), item(email=CY)])
FROM_ROWS = '{ email = "$.email", from = "Rows" }'
ONLY_BO = run(1, [item(0), item(2)], [item(1)], after=["Rows"])
SECOND_OUTPUT = source("If", output=1)

TO_BO = {
    "object": {"Work": run(2, [item({"item": 1})], after=["Rows"])},
    "number": {"Work": run(2, [item(1)], after=["Rows"])},
    "array": {"Work": run(2, [item([{"item": 1}])], after=["Rows"])},
    "array of numbers": {"Work": run(2, [item([1, 1])], after=["Rows"])},
    "second output": {"If": ONLY_BO, "Work": run(2, [item(0)], after=[SECOND_OUTPUT])},
    "second input": {
        "If": ONLY_BO,
        "Work": run(2, [item({"item": 0, "input": 1})], after=["If", SECOND_OUTPUT]),
    },
    "empty first input": {"Work": run(2, [item({"item": 1, "input": 1})], after=[None, "Rows"])},
    "two ways to one item": {
        "If": ONLY_BO,
        "Work": run(
            2, [item([{"item": 1}, {"item": 0, "input": 1}])], after=["Rows", SECOND_OUTPUT]
        ),
    },
    "joined with another branch": {
        "Caps": run(1, [item()]),
        "Work": run(2, [item([{"item": 0}, {"item": 1, "input": 1}])], after=["Caps", "Rows"]),
    },
    "sourceOverwrite": {
        "If": ONLY_BO,
        "Work": run(2, [item({"item": 1, "sourceOverwrite": source("Rows")})], after=["If"]),
    },
    "later run": {
        "Loop": [run(1, [item(0)], after=["Rows"]), run(1, [item(1)], after=["Rows"])],
        "Work": run(2, [item(0)], after=[source("Loop", run=1)]),
    },
    "source without run or output": {"Work": run(2, [item(1)], after=[{"previousNode": "Rows"}])},
    "unpaired, with one input item": {
        "If": ONLY_BO,
        "Work": run(2, [item(UNPAIRED)], after=[SECOND_OUTPUT]),
    },
    "loop of two thousand runs": {
        "Loop": [
            run(1, [item(0 if n else 1)], after=[source("Loop", run=n - 1) if n else "Rows"])
            for n in range(2000)
        ],
        "Work": run(2, [item(0)], after=[source("Loop", run=1999)]),
    },
}

TO_NOBODY = {
    "aggregate": {"Work": run(2, [item([{"item": 0}, {"item": 1}])], after=["Rows"])},
    "unpaired, with several input items": {"Work": run(2, [item(UNPAIRED)], after=["Rows"])},
    "unpaired, beside another branch": {
        "If": ONLY_BO,
        "Caps": run(1, [item()]),
        "Work": run(2, [item(UNPAIRED)], after=[SECOND_OUTPUT, "Caps"]),
    },
    "another branch": {"Caps": run(1, [item()]), "Work": run(2, [item(0)], after=["Caps"])},
    "index past the end": {"Work": run(2, [item(7)], after=["Rows"])},
    "circle": {"Work": run(2, [item(0)], after=["Work"])},
    "nonsense": {"Work": run(2, [item({"item": "x", "input": [1]})], after=["Rows"])},
}


def pull_each(store, n8n, apply, shapes):
    names = {add(n8n, Rows=ROWS, **runs): name for name, runs in shapes.items()}
    apply(rule(key=FROM_ROWS))
    store.tick()
    return {names[id]: key for id, key in events(store, "execution_id, lead_key")}


def test_every_form_of_pairing_leads_to_its_item(store, n8n, apply):
    assert pull_each(store, n8n, apply, TO_BO) == dict.fromkeys(TO_BO, BO)
    assert store.alarms("rule_broken") == []


def test_ambiguous_or_broken_lineage_is_reported_and_makes_no_event(store, n8n, apply):
    assert pull_each(store, n8n, apply, TO_NOBODY) == {}
    [alarm] = store.alarms("rule_broken")
    assert "could not trace items to one upstream item: executions 7, 6, 5" in alarm["summary"]
    assert "4, 3, 2, 1." in alarm["summary"]


def test_failed_node_gives_an_event_for_each_item_that_it_was_given(store, n8n, apply):
    add(n8n, "error", Rows=ROWS, If=ONLY_BO, Work=failed_run(2, "If"))
    apply(rule(rest="failed = true", key=FROM_ROWS))
    store.tick()
    assert events(store, "lead_key") == [(ADA,), (CY,)]
