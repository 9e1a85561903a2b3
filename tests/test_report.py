import re
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser

import pytest
from psycopg.conninfo import make_conninfo

from puller.core.n8n.access import Access
from puller.demo.recorded import recorded_n8n
from puller.demo.server import serve
from puller.manage import sources
from puller.web.report import charts, figures, wording, write_report
from puller.web.report.privacy import WITHHELD, without_leads
from testkit.stage import Stage
from testkit.store import NETWORK_RULES, Store

MARKUP = '</style><script>alert("x")</script><img src=x onerror=alert(1)>'
RULES = """
[[rule]]
event = "seen"
workflow = "w1"
node = "Work"
key = { text = "$.account" }
status = { path = "$.status", as = "text" }
fields = { name = "$.name" }
"""


class Page(HTMLParser):
    """`sections` holds the text under each id, with single spaces."""

    def __init__(self, path):
        super().__init__()
        self.html = path.read_text()
        self.tags, self.attributes = set(), []
        self._id, self._texts = None, defaultdict(list)
        self.feed(self.html)
        self.sections = {id: " ".join(" ".join(t).split()) for id, t in self._texts.items()}
        self.text = " ".join(self.sections.values())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes
        self._id = dict(attributes).get("id", self._id)

    def handle_data(self, data):
        if self.lasttag != "style":
            self._texts[self._id].append(data)


@pytest.fixture
def report(tmp_path):
    def write(store, *options):
        store.ok("report", "--out", tmp_path / "report.html", *options)
        return Page(tmp_path / "report.html")

    return write


@pytest.fixture(scope="module")
def network(postgres):
    """The recording, pulled and with its rules. Tests only read it."""
    n8n = recorded_n8n()
    with serve(n8n.answer) as url, Store(postgres.create_database("with_plpy")) as store:
        sources.add(store, "main", Access(url, n8n.key))
        store.catch_up()
        store.ok("rules", "apply", NETWORK_RULES)
        yield store


@pytest.fixture
def apply_rules(store, tmp_path):
    def apply(text=RULES):
        (tmp_path / "rules.toml").write_text(text)
        store.ok("rules", "apply", tmp_path / "rules.toml")

    return apply


def fail(n8n, message, workflow="w1"):
    id = n8n.add("error", workflow)
    n8n.executions[id]["data"]["resultData"]["error"]["message"] = message


def test_figures_are_those_of_the_recording(network, report):
    page = report(network).sections
    assert "Executions 205 ended and stored Failed 10 4.9% of them Leads 80 " in page["totals"]
    assert re.search(r"main pulled [-\d :]{16} 205 4 0 0 ", page["completeness"])
    assert "Last run Route to buyer 64 6 80 ms 250 ms" in page["workflows"]
    assert "routed 24 sold 22 valid 14" in page["statuses"]
    assert "execution.success 193 received 85" in page["events"]
    assert "main 2 successful ticks" in page["ticks"]
    assert "per 2 seconds" in page["executions"]
    assert sum(map(int, re.findall(r": (\d+) executions", page["executions"]))) == 205
    assert sum(map(int, re.findall(r": (\d+) failed", page["executions"]))) == 10
    for alarm in network.rows("SELECT * FROM puller.needs_you"):
        assert "{summary} {detail} {next_step}".format(**alarm) in page["needs-you"]


def test_leads_are_in_the_page_only_when_asked_for(network, report):
    leads = network.rows("SELECT lead_key, fields ->> 'name' AS name FROM puller.leads")
    personal = {
        " ".join(value.lower().split()) for lead in leads for value in lead.values() if value
    }
    plain, full = report(network), report(network, "--with-leads")
    assert len(leads) == 80
    assert [value for value in personal if value in (plain.html + plain.text).lower()] == []
    assert [value for value in personal if value not in full.text.lower()] == []


def test_page_refers_to_nothing_outside_itself(network, report):
    page = report(network, "--with-leads")
    assert not page.tags & {"script", "link", "img", "image", "use", "iframe", "object", "form"}
    assert [v for name, v in page.attributes if name in ("href", "src")] == ["#needs-you"]
    assert not re.search(r"url\(|@import", page.html)
    assert "content=\"default-src 'none'; style-src 'unsafe-inline';" in page.html


def test_reader_role_writes_the_same_report(network, report):
    with Store(make_conninfo(network.dsn, options="-c role=puller_reader")) as reader:
        assert reader.value("SELECT current_user") == "puller_reader"
        theirs = report(reader).sections
    ours = report(network).sections
    assert {**theirs, None: "the time of writing"} == {**ours, None: "the time of writing"}


def test_html_from_n8n_stays_text(store, n8n, report, apply_rules):
    n8n.add(items=[{"account": "k-1001", "name": "<i>Ann</i>", "status": "<u>new</u>"}])
    fail(n8n, f"Bad answer: {MARKUP}", "w2")
    n8n.workflows["w2"]["name"] = n8n.executions[2]["workflowData"]["name"] = MARKUP
    store.tick()
    apply_rules()
    plain, full = report(store), report(store, "--with-leads")
    for page in (plain, full):
        assert not page.tags & {"script", "img", "i", "u"}
        assert MARKUP in page.sections["workflows"]
        assert f"Bad answer: {MARKUP}" in page.sections["needs-you"]
    assert "<i>Ann</i>" in full.sections["leads"]


def test_errors_and_typed_statuses_quote_no_lead_past_or_present(store, n8n, report, apply_rules):
    n8n.add(items=[{"account": "zed_77", "name": "Ines Varga", "status": "new"}])
    n8n.add(items=[{"account": "zed_77", "name": "Ines Okoro", "status": "ring Ines"}])
    fail(n8n, "No account ZED_77 for Mrs Varga")
    store.tick()
    apply_rules()
    page = report(store)
    assert "No account [hidden] for Mrs [hidden]" in page.sections["needs-you"]
    assert "ring [hidden] 1" in page.sections["statuses"]
    assert "No account ZED_77 for Mrs Varga" in report(store, "--with-leads").text

    apply_rules(RULES.replace('fields = { name = "$.name" }', ""))
    assert "Varga" not in report(store).html


LEADS = [
    ("acct-9f3", {"name": "José O'Neil", "state": "OR", "score": 404, "crm_id": 10417}),
    ("王小明", {"more": {"notes": ["lives at the old mill by the river"]}}),
]


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        ("Bounced: stranger@example.com of 3 Elm Road", WITHHELD),
        ("GET /leads?email=stranger%40example.com", WITHHELD),
        ("Cannot text +1 (555) 010-4477", WITHHELD),
        ("Cannot text 06.12.34.56.78", WITHHELD),
        ("No row for ACCT_9F3.", "No row for [hidden]."),
        ("JOSE opted out", "[hidden] opted out"),
        ("o'neil, josé is a duplicate", "[hidden], [hidden] is a duplicate"),
        ('{"who":"Jos\\u00e9"}', '{"who":"[hidden]"}'),
        ("GET /find?q=Jos%C3%A9%20O%27Neil", "GET /find?q=[hidden]"),
        ("<b>Jos&eacute;</b>", "<b>[hidden]</b>"),
        ("找不到王小明的记录", "找不到[hidden]的记录"),
        ('Too long: "at the old mill b', 'Too long: "[hidden] b'),
        ("Contact 10417 in OR or nearby", "Contact [hidden] in [hidden] or nearby"),
        ("x" * 490 + " (555) 010", "x" * 490 + " …"),
        ("x" * 490 + " stranger@", "x" * 490 + " …"),
    ],
    ids=lambda text: text[-20:],
)
def test_a_quoted_person_is_hidden_however_spelled(error, shown):
    assert without_leads([error], LEADS) == {error: shown}


@pytest.mark.parametrize(
    "error",
    [
        "Request failed with status code 404",
        "connect ECONNREFUSED 192.168.100.14:5432",
        "The token expired at 2026-03-01T10:00:00Z",
        "Cannot read properties of undefined (reading 'name') [line 3]",
        "<h1>Bad&nbsp;Gateway</h1> at /old%20path",
    ],
)
def test_an_error_that_quotes_nobody_is_shown_as_it_is(error):
    assert without_leads([error], LEADS) == {error: error}


def test_empty_store_says_what_to_do_first(new_store, report):
    page = report(new_store(), "--with-leads")
    assert "puller source add" in page.sections["needs-you"]
    assert "Executions 0 " in page.sections["totals"]
    assert "All is well" not in page.text
    assert "svg" not in page.tags


def test_each_source_accounts_for_its_own_ids(store, n8n, report):
    n8n.add()
    n8n.skip(3)
    n8n.add_many(4)
    n8n.add("running")
    store.set("cap", 3)
    with Stage().serving() as other:
        other.add()
        store.add_source(other, "other")
        store.tick()
    text = report(store).sections["completeness"]
    assert re.search(r"main pulled [-\d :]{16} 3 1 2 3 other pulled [-\d :]{16} 1 0 0 0 ", text)
    assert "3 ids never_visible n8n never showed these ids" in text


def test_a_year_is_drawn_in_weeks_and_every_workflow_is_listed(store, n8n, report):
    for n in range(20):
        n8n.add(
            workflow=f"flow{n}", started_at=datetime(2024, 1, 1, tzinfo=UTC) + timedelta(19 * n)
        )
    store.tick()
    page = report(store).sections
    assert "per week, from 2024-01-01" in page["executions"]
    assert len(set(re.findall(r"flow\d+", page["workflows"]))) == 20


def test_all_figures_come_from_one_snapshot(store, n8n, tmp_path, monkeypatch):
    def pull_between_two_queries(span):
        n8n.add()
        store.tick()
        return charts.bucket_for(span)

    monkeypatch.setattr(figures, "bucket_for", pull_between_two_queries)
    with Store(store.dsn) as other:
        write_report(other, tmp_path / "report.html", with_leads=False)
    assert store.ended_ids() == [1]
    assert "Executions 0 " in Page(tmp_path / "report.html").sections["totals"]


@pytest.mark.parametrize("seconds", [0, 59, 60, 3600, 86_400, 10**7, 10**8, 2 * 10**9])
def test_any_span_fits_the_chart(seconds):
    span = timedelta(seconds=seconds)
    assert min(seconds, 15) <= span / charts.bucket_for(span) < charts.MOST_COLUMNS


def test_one_failure_in_a_million_is_not_rounded_to_none():
    assert wording.share(1, 10**6) == "<0.1%"
