"""What the screens count, and how they treat odd data and odd addresses."""

from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest

from puller.web import charts, wording
from puller.web.app import SCREENS
from puller.web.screens import failures
from testkit import trade
from testkit.console import VIEWER, serving
from testkit.flows import ADA, BO, START, add, failed_run, item, rule, run

from ..leads.call_centre import EXPECTED, LEADS
from .paging import walk

LISTS = ["/", "/failures", "/executions", "/workflows", "/leads", "/funnel", "/health", "/search"]
LISTS += ["/revenue", "/statement"]


def test_failures_name_their_leads_and_what_to_retry(console):
    rows = console.csv("/failures?state=open&csv=failures")
    assert {(int(r["Next"].removeprefix("Retry ")), r["Leads"]) for r in rows} == {
        (failure["execution"], *failure["leads"]) for failure in EXPECTED["open_failures"]
    }
    causes = console.csv("/failures?csv=causes")
    assert [(c["Node"], c["Failures"], c["Open"]) for c in causes] == [
        ("Post to buyer", "6", "4"),
        ("Score lead", "1", "1"),
        ("Get bids", "1", "0"),
    ]


def test_the_leads_of_a_long_outage_are_a_lower_bound_on_the_page_and_exact_in_a_file(
    store, n8n, apply, own_console, monkeypatch
):
    monkeypatch.setattr(failures, "LEADS_AMONG", 2)
    for second, name in enumerate("abc"):
        lead = run(second, [item(email=f"{name}@example.com")])
        add(n8n, "error", second=second, Lead=lead, Send=failed_run(second, "Lead"))
    apply(rule(node="Lead"), "--force")
    store.tick()
    assert "at least 2" in own_console.page("/failures?state=open").sections["causes"]
    [cause] = own_console.csv("/failures?state=open&csv=causes")
    assert (cause["Failures"], cause["Leads"]) == ("3", "3")


def test_a_failed_execution_says_why_and_what_to_retry(console):
    root, parent, retried = (
        console.page(f"/executions/{n}").sections["error"] for n in (117, 116, 20)
    )
    assert "HTTP status 503" in root and "/buyers/albion-boilers/leads" in root
    assert "Retry execution 117" in root and "Retry execution 117" in parent
    assert "retry nothing" in retried
    assert "/buyers/" not in console.page("/executions/117", VIEWER).text


def test_a_dismissed_failure_can_be_retried_until_a_retry_succeeds(store, n8n, own_console):
    def listed():
        [row] = own_console.csv("/failures?csv=failures")
        return row["State"], row["Next"], row["Retry at"].endswith("/executions/1")

    n8n.add("error")
    store.tick()
    store.ok("ack", store.alarms("execution_failed")[0]["id"])
    store.tick()
    assert listed() == ("dismissed", "Retry 1", True)
    n8n.retry(1)
    store.tick()
    assert listed() == ("resolved", "", False)


def test_open_failures_from_before_the_period_are_not_hidden(store, n8n, own_console):
    n8n.add("error", started_at=datetime.now(UTC) - timedelta(days=9))
    n8n.add()
    store.tick()
    assert "still open" in own_console.page("/failures").text
    assert len(own_console.csv("/failures?state=open&csv=failures")) == 1


def test_an_alarm_leads_to_its_leads(console):
    overview = console.page("/")
    assert "puller ack" not in overview.text and "puller status" not in overview.text
    lists = [
        {row["Lead"] for row in console.csv(f"{link}&csv=leads")}
        for link in overview.links
        if "/leads?alarm=" in link
    ]
    failed = {key for failure in EXPECTED["open_failures"] for key in failure["leads"]}
    stuck = {
        key
        for key, lead in LEADS.items()
        if "validated" in lead["events"]
        and {"routed", "declined", "route_failed"}.isdisjoint(lead["events"])
    }
    assert stuck in lists and set().union(*lists) == failed | stuck


def test_dates_count_in_the_zone_of_the_address(store, n8n, apply, own_console):
    apply(trade.rules())
    trade.happen(n8n, "03-05 23:00", "received", email=ADA, source="fifth")
    trade.happen(n8n, "03-06 23:00", "received", email=BO, source="sixth")
    store.tick()

    def sources(days, zone):
        return [row["source"] for row in own_console.csv(f"/funnel?csv=funnel&{days}&zone={zone}")]

    assert sources("from=2025-03-02&to=2025-03-05", "UTC") == ["All", "fifth"]
    assert sources("from=2025-03-06&to=2025-03-02", "UTC") == ["All", "fifth", "sixth"]
    assert sources("from=2025-03-06&to=2025-03-06", "Asia/Tokyo") == ["All", "fifth"]


def test_pages_and_the_download_hold_each_execution_once(store, n8n, own_console):
    same_time = datetime.now(UTC) - timedelta(minutes=5)
    n8n.add_many(120, started_at=same_time)
    never_started = n8n.add("canceled")
    n8n.executions[never_started]["startedAt"] = None
    store.catch_up()
    assert len({row["Execution"] for row in own_console.csv("/executions?csv=executions")}) == 121

    pages = walk(own_console, "/executions")
    seen = [link for page in pages for link in page.links if "/executions/" in link]
    assert len(seen) == len(set(seen)) == 121


def test_the_period_is_compared_with_the_one_before(store, n8n, own_console):
    for hours, status in (
        (1, "success"),
        (2, "success"),
        (3, "crashed"),
        (30, "error"),
        (31, "error"),
    ):
        n8n.add(status, started_at=datetime.now(UTC) - timedelta(hours=hours))
    store.catch_up()
    totals = own_console.page("/?period=24h").sections["totals"]
    assert "Executions 3 up 50% on the period before" in totals
    assert "Failed 1 33.3% of all; down 50% on the period before" in totals
    assert len(own_console.csv("/executions?status=failed&csv=executions")) == 3


def test_a_store_that_has_stood_still_opens_on_its_last_days(store, n8n, own_console):
    n8n.add(started_at=datetime(2024, 3, 5, 12, tzinfo=UTC))
    store.catch_up()
    assert "Executions 1 " in own_console.page("/").sections["totals"]
    assert "Executions 0 " in own_console.page("/?period=7d").sections["totals"]


def test_each_empty_screen_says_what_to_do(new_store):
    with serving(new_store("psycopg").dsn) as console:
        advice = ["puller source add", "choose a longer one", "next pull", "first pull"]
        advice += ["puller rules suggest", "puller rules suggest", "puller tick", "puller find"]
        advice += ["puller rules apply", "puller rules apply"]
        for path, words in zip(LISTS, advice, strict=True):
            assert words in console.page(path).text, path


@pytest.mark.parametrize("text", ['<i>x</i>"><script>alert(1)</script>', "=1+1", " @SUM(A1);-2+3"])
def test_markup_and_formulas_stay_text(store, n8n, apply, own_console, text):
    fields = 'status = { path = "$.x", as = "text" }\nfields = { x = "$.x", price = "$.price" }'
    money = '[submissions]\nevent = "seen"\n[[sale]]\nevent = "seen"\namount = "price"\n'
    apply(f'{money}buyer = "x"\norder = "x"\n' + rule("seen", "Hook", fields))
    runs = {"Hook": run(0, [item(email=ADA, x=text, price=1)]), text: failed_run(1, "Hook", text)}
    id = add(n8n, "error", **runs)
    n8n.workflows["w1"]["name"] = n8n.executions[id]["workflowData"]["name"] = text
    store.catch_up()
    more = ["/executions/1", "/workflow?source=main&workflow=w1", f"/lead?key={ADA}"]
    more += ["/revenue", f"/statement?month={START:%Y-%m}&buyer={quote(text)}", "/submissions"]
    more += ["/executions/1/node", "/workflow/version?source=main&workflow=w1&version=1"]
    more += [f"/owed?failure={store.value('SELECT id FROM puller.failures')}"]
    paths = [*LISTS[:5], "/funnel?split=x", *more]
    assert len(paths) + 3 == len(SCREENS)  # health, search and retry quote no execution
    for path in paths:
        page = own_console.page(path)
        assert text.strip() in page.text, path
        assert "<i>" not in page.html and "<script>" not in page.html, path
        for link in (link for link in page.links if "csv=" in link):
            cells = [cell for row in own_console.csv(link) for cell in row.values()]
            parts = [part.strip() for cell in cells for part in cell.split(";")]
            assert [part for part in parts if part.startswith(("=", "@", "+", "-"))] == [], link
    assert "<i>" not in own_console.page(f"/search?q={quote(text)}").html


@pytest.mark.parametrize(
    "items", [[{"text": "x" * 15_000_000}], [{"n": n} for n in range(10_000)]], ids=len
)
def test_a_huge_execution_opens_without_being_sent(store, n8n, own_console, items):
    n8n.add(items=items)
    store.catch_up()
    page = own_console.page("/executions/1")
    assert f"Output {len(items):,} item" in page.sections["output"]
    assert len(page.html) < 50_000
    if items[1:]:
        assert '"n": 9999' in own_console.page("/executions/1?node=Work&output=9995&view=json").text
    whole = own_console.request("/executions/1/json").json()["data"]["resultData"]["runData"]
    assert [entry["json"] for entry in whole["Work"][0]["data"]["main"][0]] == items


def test_an_execution_opens_without_its_payload(store, n8n, own_console):
    add(n8n, second=-40 * 86_400, Work=run(-40 * 86_400, [item()], executionTime=1500))
    store.set("keep_payloads", "30 days")
    store.catch_up()
    page = own_console.page("/executions/1")
    assert "keep_payloads" in page.text and "1.5 s" in page.sections["timeline"]


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/?from=31.12.2026", 400, "Write it as"),
        ("/?from=2026-02-02&zone=../x", 400, "no time zone"),
        ("/?period=ever", 400, "24h"),
        ("/executions?status=x", 400, "canceled"),
        ("/executions?executions_after=x", 400, "garbled"),
        ("/executions?executions_after=2026-01-01T00:00_x", 400, "garbled"),
        ("/executions?executions_after=50_2026-01-01T00:00_x", 400, "garbled"),
        ("/executions?executions_after=999999", 400, "garbled"),
        ("/executions?source=%00", 400, "garbled"),
        ("/executions/99999999999999999999999", 400, "no number"),
        ("/executions/9999", 404, "next tick"),
        ("/executions/20?node=x", 404, "no such run"),
        ("/executions?csv=x", 404, "no table"),
        ("/workflow", 404, "no such workflow"),
        ("/lead?key=%27%3B--", 404, "No lead"),
        ("/funnel?split=x", 400, "buyer"),
        ("/revenue?from=11/26", 400, "is no month"),
        ("/statement?month=2026-12&buyer=x", 400, "albion-boilers"),
        ("/submissions?submissions_after=2026-12-31T23:00_x", 400, "garbled"),
        ("/search?q=%00", 400, "garbled"),
        ("/search?q=" + "x" * 400, 400, "over 300"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_address_gets_a_clear_page(console, path, status, words):
    reply = console.request(path)
    assert (reply.status_code, words in reply.text) == (status, True), reply.text


@pytest.mark.parametrize("hours", [24, 25, 168, 720, 8760, 87_840])
def test_any_period_fits_the_chart(hours):
    span = timedelta(hours=hours)
    assert 20 <= span / charts.bucket_for(span) <= charts.MOST_COLUMNS


def test_one_failure_in_a_million_is_not_rounded_to_none():
    assert wording.percent(1e-6) == "<0.1%"
