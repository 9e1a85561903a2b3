"""Rules on renamed nodes, failed runs, AI nodes, and JSON inside a string."""

import gzip
import json

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from puller.core.derive import paths
from testkit.flows import ADA, BO, add, events, item, leads, rule, run
from testkit.store import CALL_CENTRE_RULES, ROOT

FROM_EACH = '{ email = "$.email", from = "Each" }'


def add_recorded(n8n, name):
    path = ROOT / f"tests/recordings/agent-lineage/{name}.json.gz"
    execution = json.loads(gzip.decompress(path.read_bytes()))
    n8n.executions[int(execution["id"])] = execution
    return execution


def test_a_run_that_failed_and_passed_its_input_on_matches_only_as_failed(store, n8n, apply):
    apply(rule() + rule("failed", rest="failed = true"))
    thrown = run(
        1, [item(email=ADA)], after=["Hook"], executionStatus="error", error={"message": "x"}
    )
    add(n8n, Hook=run(0, [item(email=ADA)]), Work=thrown)
    store.tick()
    assert events(store) == [(ADA, "failed")]


@pytest.mark.parametrize(
    "names", [["Best bid"], ["Pick winner"], ["Best bid", "Pick winner"]], ids=str
)
def test_a_renamed_node_needs_no_edit_and_a_rule_for_each_name_doubles_nothing(
    own_call_centre, rules_file, names
):
    file = 'country = "GB"' + "".join(
        rule(
            "bid",
            "Post to buyer",
            f'fields.buyer = {{ path = "$.buyer", from = "{name}" }}',
            key='{ email = "$.email", phone = "$.phone", from = "Lead in" }',
            workflow="Qualify and route",
        )
        + rule(
            "won",
            name,
            key='{ email = "$.email", phone = "$.phone", from = "Lead in" }',
            workflow="Qualify and route",
        )
        for name in names
    )
    own_call_centre.ok("rules", "apply", rules_file(file))
    counts = (
        "SELECT type, count(*) AS n, count(data #> '{fields,buyer}')"
        " FROM puller.lead_events GROUP BY 1 ORDER BY 1"
    )
    assert [tuple(row.values()) for row in own_call_centre.rows(counts)] == [
        ("bid", 51, 51),
        ("won", 58, 0),
    ]
    assert own_call_centre.alarms("rule_broken") == []


@pytest.mark.parametrize(
    ("name", "people"), [("behind-if", "bob di"), ("behind-loop", "ann bob cy di")]
)
def test_an_agents_answers_are_filed_under_the_right_people(store, n8n, apply, name, people):
    workflow = add_recorded(n8n, name)["workflowId"]
    answer = rule("scored", "Agent", 'fields.said = "$.output"', FROM_EACH, workflow)
    apply(answer + rule("calculated", "Calc", 'fields.sum = "$.response"', FROM_EACH, workflow))
    store.tick()
    assert [key.partition(".")[0] for key in sorted(leads(store))] == people.split()
    for key, fields in leads(store, "fields").items():
        assert fields == {"said": f"scored {key}", "sum": "2"}
    assert len(events(store)) == 2 * len(people.split())


def test_a_models_output_makes_events_or_says_why_not(store, n8n, apply):
    workflows = [add_recorded(n8n, name)["workflowId"] for name in ("behind-if", "behind-loop")]
    apply("".join(rule("asked", "Model", key=FROM_EACH, workflow=each) for each in workflows))
    store.tick()
    assert len(events(store)) == 8  # behind the loop, the agent has one item at a time
    assert "could not trace items to one upstream item" in store.alarms("rule_broken")[0]["summary"]


def test_a_source_that_the_connections_cannot_settle_is_reported(store, n8n, apply):
    execution = add_recorded(n8n, "behind-if")
    outputs = execution["workflowData"]["connections"]["Known?"]["main"]
    outputs[0] = outputs[1]
    apply(rule("scored", "Agent", key=FROM_EACH, workflow=execution["workflowId"]))
    store.tick()
    assert (events(store), len(store.alarms("rule_broken"))) == ([], 1)


def test_a_path_goes_on_into_json_inside_a_string(store, n8n, apply):
    fields = """
        where = '$.raw.answers[*] ? (@.q == "consent").a == true'
        fields.whole = "$.raw"
        fields.kind = "$.raw.type()"
    """
    apply(rule(key='{ email = "$.raw.q4_email" }', rest=fields))
    raw = [
        json.dumps({"q4_email": e, "answers": [{"q": "consent", "a": e == ADA}]}) for e in (ADA, BO)
    ]
    n8n.add(items=[{"raw": text} for text in raw])
    store.tick()
    assert leads(store, "fields") == {ADA: {"whole": raw[0], "kind": "string"}}
    assert "$.raw.q4_email" in store.ok("rules", "nodes")


def test_try_counts_items_and_events(call_centre):
    lines = map(str.split, call_centre.ok("rules", "try", CALL_CENTRE_RULES).splitlines())
    assert ["51", "9"] in [line[-2:] for line in lines if line[:1] == ["declined"]]


trees = st.recursive(
    st.sampled_from([None, True, 1, 2.5, "text"]),
    lambda inner: st.lists(inner, max_size=3)
    | st.dictionaries(st.sampled_from(["a", "b c"]), inner),
    max_leaves=8,
)


@seed(1)
@settings(max_examples=300, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(tree=trees, steps=st.lists(st.sampled_from([".a", '."b c"', "[0]", "[1]"]), max_size=3))
def test_a_plain_path_selects_what_postgres_would(network, tree, steps):
    path = "$" + "".join(steps)
    expected = network.value(
        "SELECT jsonb_path_query_array(%s::jsonb, %s::jsonpath)", json.dumps(tree), path
    )
    assert paths.select(network, path, [tree])[0].values == expected
