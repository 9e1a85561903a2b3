"""puller.ai_calls: tokens, leads and cost."""

from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal

import genai_prices
import pytest
from genai_prices.data import providers

from puller.core.n8n.ai_usage import PROVIDERS
from puller.setup import install
from testkit.flows import ADA, BO, add, at, item, rule, run, source

from ..leads.call_centre import EXPECTED


def model_run(second, caller, model="gpt-4o", tokens=(1000, 100), caller_run=0):
    usage = {"promptTokens": tokens[0], "completionTokens": tokens[1]}
    return run(
        second,
        after=[source(caller, run=caller_run)],
        data={"ai_languageModel": [[{"json": {"tokenUsage": usage}}]]},
        inputOverride={"ai_languageModel": [[{"json": {"options": {"model": model}}}]]},
    )


def add_with_model(n8n, kind="lmChatOpenAi", **runs):
    id = add(n8n, **runs)
    execution = n8n.executions[id]
    execution["workflowData"]["nodes"] = [
        node | {"type": f"@n8n/n8n-nodes-langchain.{kind}"} if node["name"] == "Model" else node
        for node in execution["workflowData"]["nodes"]
    ]


def test_calls_and_tokens_equal_what_the_models_reported(call_centre):
    rows = call_centre.rows(
        "SELECT workflow_name AS workflow, model, count(*) AS calls,"
        " sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens,"
        " array_agg(DISTINCT estimated) AS estimated FROM puller.ai_calls GROUP BY 1, 2 ORDER BY 1"
    )
    for row, expected in zip(rows, EXPECTED["ai"]["totals"], strict=True):
        is_exact = expected["recorded"] == "exact"
        assert row.pop("estimated") == [not is_exact]
        compared = list(row) if is_exact else ["workflow", "model", "calls"]
        assert [row[name] for name in compared] == [expected[name] for name in compared]


def test_each_call_has_its_lead(call_centre):
    stored = call_centre.rows("SELECT execution_id, node, lead_key FROM puller.ai_calls")
    assert Counter(tuple(row.values()) for row in stored) == Counter(
        (call["execution"], call["node"], call["lead"]) for call in EXPECTED["ai"]["calls"]
    )


def test_in_a_batch_only_a_call_for_one_item_has_a_lead(store, n8n, apply):
    """The rule reads the leads after the model, as when it is the model that finds them."""
    apply(rule(node="Chain"))
    people = [item(0, email=ADA), item(1, email=BO)]
    add_with_model(
        n8n,
        Hook=run(0, people),
        Loop=[run(1 + 3 * n, [each], after=["Hook"]) for n, each in enumerate(people)],
        Chain=[
            run(2 + 3 * n, [item(0, email=email)], after=[source("Loop", run=n)])
            for n, email in enumerate([ADA, BO])
        ],
        Summary=run(10, [item(0)], after=["Hook"]),
        Model=[
            model_run(3, "Chain"),
            model_run(6, "Chain", caller_run=1),
            model_run(11, "Summary"),
        ],
    )
    store.catch_up()
    query = "SELECT lead_key FROM puller.ai_calls ORDER BY started_at"
    assert store.column(query) == [ADA, BO, None]
    store.ok("forget", ADA, "--yes")
    assert store.column(query) == [None, BO, None]


def test_costs_agree_with_genai_prices(store, n8n):
    cases = [
        ("lmChatOpenAi", "openai", "gpt-4o-2024-08-06", 1000),
        ("lmChatAzureOpenAi", "azure", "gpt-4.1-mini", 1000),
        ("lmChatAnthropic", "anthropic", "claude-sonnet-4-5-20250929", 200_000),
        ("lmChatAnthropic", "anthropic", "claude-sonnet-4-5-20250929", 200_001),
        ("lmChatAnthropic", "anthropic", "claude-opus-4-6", 300_000),
        ("lmChatGoogleGemini", "google", "models/gemini-2.5-pro", 250_000),
    ]
    expected = []
    for second, (kind, provider, model, tokens) in enumerate(cases):
        call = model_run(second, "Hook", model, (tokens, 500))
        add_with_model(n8n, kind, workflow=kind, Hook=run(second, [item()]), Model=call)
        usage = genai_prices.Usage(input_tokens=tokens, output_tokens=500)
        name = model.removeprefix("models/")
        price = genai_prices.calc_price(
            usage, name, provider_id=provider, genai_request_timestamp=at(second)
        )
        expected.append(price.total_price)
    store.catch_up()
    assert store.column("SELECT cost FROM puller.ai_calls ORDER BY started_at") == expected
    assert store.value("SELECT sum(cost) FROM puller.ai_hours") == sum(expected)


@pytest.mark.parametrize("name", ["openai", "anthropic", "google", "mistral", "azure", "aws"])
def test_every_listed_model_is_found_as_genai_prices_finds_it(network, name):
    [provider] = [each for each in providers if each.id == name]
    names = [*(model.id for model in provider.models[::3]), "no-such-model"]
    query = "SELECT puller._find_listed_model(%s, unnest(%s::text[]))"
    expected = [provider.find_model(each, all_providers=providers) for each in names]
    assert network.column(query, name, names) == [model and model.id for model in expected]


def test_the_price_list_fits_the_rollup_and_n8ns_providers(network):
    lowest = "SELECT min(above_tokens) FROM puller._ai_price_list WHERE above_tokens >= 0"
    assert network.value(lowest) >= 30_000
    listed = network.column("SELECT DISTINCT provider FROM puller._ai_price_list")
    assert set(listed) == set(PROVIDERS.values())


def test_a_call_has_the_price_of_its_day(store, n8n):
    days = [datetime(2025, 6, day, tzinfo=UTC) for day in (9, 11)]
    for day in days:
        call = model_run(0, "Hook", "o3") | {"startTime": int(day.timestamp() * 1000)}
        add_with_model(n8n, Model=call)
    store.catch_up()
    usage = genai_prices.Usage(input_tokens=1000, output_tokens=100)
    expected = [
        genai_prices.calc_price(usage, "o3", genai_request_timestamp=day).total_price
        for day in days
    ]
    assert expected[0] > expected[1]
    assert store.column("SELECT cost FROM puller.ai_calls ORDER BY started_at") == expected


def test_an_unknown_model_has_no_cost_until_it_is_given_a_price(store, n8n):
    calls = [model_run(1, "Hook", "Our-Model"), model_run(2, "Hook", "gpt-4o-2024-08-06")]
    add_with_model(n8n, Hook=run(0, [item()]), Model=calls)
    store.catch_up()
    costs = "SELECT cost FROM puller.ai_calls ORDER BY started_at"
    [nothing, listed] = store.column(costs)
    assert nothing is None
    assert "unknown" in store.ok("price", "list")

    store.ok("price", "set", "our-model", "--input", "$2", "--output", "10.00")
    store.ok("price", "set", "gpt-4o", "--input", "0", "--output", "1")
    assert store.column(costs) == [Decimal("0.003"), Decimal("0.0001")]
    store.ok("price", "unset", "gpt-4o")
    store.conn.execute("UPDATE puller._install SET price_list_version = 'older'")
    install.install(store)
    assert store.column(costs) == [Decimal("0.003"), listed]

    assert "no price" in store.cli("price", "set", "x", "--input", "2,5", "--output", "1").output
    assert "no price for" in store.cli("price", "unset", "gpt-4o").output


def test_a_vendors_total_for_many_items_is_not_priced_as_one_long_prompt(store, n8n):
    usage = {"tokenUsage": {"inputTokens": 300_000, "outputTokens": 0}}
    model = run(1, [item(n) for n in range(100)], after=["Hook"], metadata=usage)
    add_with_model(n8n, "anthropic", Hook=run(0, [item()] * 100), Model=model)
    n8n.executions[1]["workflowData"]["nodes"][-1]["parameters"] = {"modelId": "claude-sonnet-4-5"}
    store.catch_up()
    one = genai_prices.calc_price(
        genai_prices.Usage(input_tokens=3000), "claude-sonnet-4-5", genai_request_timestamp=at(1)
    )
    for view in ("ai_calls", "ai_hours"):
        assert store.column(f"SELECT cost FROM puller.{view}") == [100 * one.total_price]


def test_a_model_selector_does_not_double_a_call(store, n8n):
    add_with_model(n8n, "modelSelector", Hook=run(0, [item()]), Model=model_run(1, "Hook"))
    store.catch_up()
    assert store.rows("SELECT * FROM puller.ai_calls") == []
