"""No rule, deriver, command or open transaction can stop the archive."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from puller.core.derive import lead_events, reading, runner
from puller.core.errors import PullerError
from puller.manage import forget, rules
from puller.manage.rules_file import load
from testkit.flows import ADA, BO, CY, add, events, item, leads, rule, run
from testkit.stage import Stage
from testkit.store import Store
from testkit.waiting import until

both_hosts = pytest.mark.parametrize("host", ["plpy", "psycopg"])
ENDLESS = r"""where = '$.text like_regex "(.{10,}).*\\1.*\\1"'"""
NO_REPEATS = "".join(f"{n:04}" for n in range(500))


def summaries(store, kind):
    return [alarm["summary"] for alarm in store.alarms(kind)]


def sabotage(store, table, condition, action):
    """Makes writes to one of our tables go wrong."""
    store.conn.execute(
        f"CREATE FUNCTION public.sabotage() RETURNS trigger LANGUAGE plpgsql"
        f" AS $$ BEGIN IF {condition} THEN {action}; END IF; RETURN NEW; END $$;"
        f"CREATE TRIGGER sabotage BEFORE INSERT ON puller.{table}"
        " FOR EACH ROW EXECUTE FUNCTION public.sabotage()"
    )


def mend(store):
    store.conn.execute("DROP FUNCTION public.sabotage CASCADE")


def test_a_rule_that_would_copy_a_large_field_into_10000_events_is_named(store, n8n, apply):
    apply(rule("big", rest='fields.file = { path = "$.file", from = "Hook" }') + rule("small"))
    rows = [item(email=f"p{n}@example.com") for n in range(10_000)]
    add(n8n, Hook=run(0, [item(file="x" * 28_000)]), Work=run(1, rows, after=["Hook"]))
    store.tick()
    assert store.ended_ids() == [1]
    assert summaries(store, "rule_broken") == [
        'Rule "big" would make events that are too large: execution 1.'
    ]
    assert store.value("SELECT count(*) FROM puller.leads") == 10_000


@pytest.mark.parametrize("path", [ENDLESS, "where = '$.**.a.**.b'"])
def test_a_path_that_can_run_for_hours_is_refused(store, rules_file, path):
    result = store.cli("rules", "apply", rules_file(rule(rest=path)))
    assert (result.exit_code, "can run for hours" in result.output) == (1, True)


@both_hosts
def test_a_rule_that_hangs_is_stopped_and_named_and_can_be_removed(
    store, n8n, apply, hook, monkeypatch
):
    monkeypatch.setattr(
        "puller.manage.rule_tables._refuse_if_slow", lambda *_: None
    )  # as 0.1.0 did not
    monkeypatch.setenv("PULLER_ALERT_URL", hook.url)
    if store.host == "plpy":
        store.set("alert_url", hook.url)
    apply(rule("endless", rest=ENDLESS) + rule())
    store.set("derive_timeout", "1 s")
    n8n.add(items=[{"email": ADA, "text": NO_REPEATS}])
    with Stage().serving() as other:
        store.add_source(other, "other")
        other.add(items=[{"email": BO}])
        store.catch_up()
    assert (store.ended_ids(), set(leads(store))) == ([1, 1], {ADA, BO})
    [alarm] = store.alarms("rule_broken")
    assert alarm["summary"].startswith('Rule "endless" failed, ran out of time')
    assert "derive_timeout" in alarm["detail"]
    assert hook.heard() == [("raised", "rule_broken")]
    apply(rule())
    assert store.alarms() == []


def test_a_new_rule_that_hangs_is_not_put_in_force(store, n8n, apply, rules_file, monkeypatch):
    monkeypatch.setattr("puller.manage.rule_tables._refuse_if_slow", lambda *_: None)
    n8n.add(items=[{"email": ADA, "text": NO_REPEATS}])
    store.tick()
    apply(rule())
    store.set("derive_timeout", "500 ms")
    file = rules_file(rule("endless", rest=ENDLESS))
    assert 'Rule "endless" ran out of time' in store.cli("rules", "try", file).output
    assert 'unchanged, because rule "endless" failed' in store.cli("rules", "apply", file).output
    assert (events(store), store.alarms()) == ([(ADA, "seen")], [])


@both_hosts
def test_a_number_of_thousands_of_digits_breaks_only_its_field(store, n8n, apply):
    apply(rule(rest=f'fields.n = "${".n * $" * 14}.n"\nfields.m = "$.n * $.n * 1.5"'))
    n8n.add(items=[{"email": ADA, "n": 10**300}])
    store.tick()
    assert leads(store, "fields")[ADA].keys() <= {"m"}
    assert summaries(store, "rule_broken") == ['Rule "seen" failed to read a value: execution 1.']


def test_a_rule_that_can_read_no_item_reads_rows_in_proportion(new_store, rules_file):
    def rows_read(executions):
        store = new_store("psycopg")
        with Stage().serving() as n8n:
            # Node runs that start in the same millisecond are compared, which reads more rows.
            now = datetime.now(UTC)
            for seconds_ago in range(executions, 0, -1):
                n8n.add(started_at=now - timedelta(seconds=seconds_ago))
            store.add_source(n8n)
            store.backfill()
        with pytest.MonkeyPatch.context() as patch, store.conn.transaction():
            patch.setattr(runner, "BATCH_ROWS", 10)
            rules.apply(store, loaded, False, lambda left: None)
            assert f"{executions} in all" in store.alarms("rule_broken")[0]["summary"]
            return store.value(
                "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables"
                " WHERE relname IN ('_incidents', '_unread_items')"
            )

    loaded = load(rules_file(rule(key='{ email = "$" }')))
    assert rows_read(1000) < 5 * rows_read(250)


@both_hosts
def test_a_deriver_that_fails_on_one_execution_is_named_and_does_the_rest(store, n8n, apply):
    apply(rule())
    sabotage(store, "_search_terms", "NEW.archive_id = 2", "RAISE 'the disk is full'")
    for email in (ADA, BO, CY):
        n8n.add(items=[{"email": email, "cc": f"cc.{email}"}])
    assert store.tick()["outcome"] == "ok"
    [alarm] = store.alarms("deriver_broken")
    assert ('"search"' in alarm["summary"], "the disk is full" in alarm["detail"]) == (True, True)
    found = "SELECT count(*) FROM unnest(%s::text[]) email, puller.search('cc.' || email)"
    assert (store.value(found, [ADA, BO, CY]), len(leads(store))) == (2, 3)

    mend(store)
    store.tick()
    assert (store.value(found, [ADA, BO, CY]), store.alarms()) == (3, [])


@both_hosts
def test_a_follow_up_that_fails_is_named_and_catches_up(store, n8n, apply):
    apply(rule())
    sabotage(store, "_leads", "true", "RAISE 'no leads today'")
    n8n.add("error")
    n8n.add(items=[{"email": ADA}])
    store.tick()
    assert (store.alarms(), leads(store)) == (["deriver_broken", "execution_failed"], {})
    mend(store)
    store.tick()
    assert (store.alarms(), leads(store)) == (["execution_failed"], {ADA: "new"})


def test_a_rule_that_kills_its_process_is_found_while_the_rest_goes_on(store, n8n, apply, hook):
    store.set("alert_url", hook.url)
    apply(rule("deadly") + rule())
    killer = f"NEW.type = 'deadly' AND NEW.key = 'email:{BO}'"
    sabotage(
        store, "_lead_events", killer, "PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(5)"
    )
    for email in (ADA, BO, CY):
        n8n.add(items=[{"email": email}])
    for _ in range(4):
        n8n.add("error", "other")
        with Store(store.dsn) as victim, suppress(psycopg.OperationalError):
            victim.tick()
    assert store.ended_ids() == [*range(1, 8)]
    assert sorted(events(store)) == sorted(
        [(ADA, "deadly"), (CY, "deadly"), *((email, "seen") for email in (ADA, BO, CY))]
    )
    assert "ran out of memory: execution 2." in summaries(store, "rule_broken")[0]
    assert sorted(hook.heard()) == [("raised", "execution_failed"), ("raised", "rule_broken")]


@both_hosts
@pytest.mark.parametrize(
    ("table", "archived"),
    [("_executions", [1]), ("_derivers", [1, 1])],
    ids=["a tick", "afterwards"],
)
def test_an_unforeseen_failure_leaves_its_cause_and_stops_nothing_else(store, n8n, table, archived):
    n8n.add()
    with Stage().serving() as other:
        other.add()
        store.add_source(other, "other")
        only_main = "NEW.source = 'main'" if table == "_executions" else "true"
        sabotage(store, table, only_main, f"RAISE 'no room for {ADA}'")
        with pytest.raises(PullerError, match="no room for"):
            store.tick()
    [pull] = store.rows("SELECT outcome, error FROM puller.pulls WHERE source = 'main'")
    assert (pull["outcome"], "no room for ..." in pull["error"]) == ("failed", True)
    assert store.ended_ids() == archived


def test_a_pull_that_was_killed_says_what_may_have_done_it(store, n8n):
    n8n.add()
    sabotage(
        store, "_executions", "true", "PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(5)"
    )
    with Store(store.dsn) as victim, pytest.raises(psycopg.OperationalError):
        victim.tick()
    mend(store)
    until(
        lambda: store.tick()
        and store.value("SELECT outcome FROM puller.pulls ORDER BY id") != "running"
    )
    assert "killed, out of memory" in store.value("SELECT error FROM puller.pulls ORDER BY id")


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT puller.ack(id) FROM puller.needs_you",
        "SELECT puller.mute(id, '1 hour') FROM puller.needs_you",
        "SELECT * FROM puller.leads, puller.executions, puller.failures, puller.search('a@b.co')",
    ],
)
def test_an_operators_open_transaction_holds_up_no_tick(store, n8n, apply, hook, statement):
    store.set("alert_url", hook.url)
    apply(rule())
    failed = n8n.add("error")
    store.tick()
    with Store(store.dsn) as operator, operator.conn.transaction():
        operator.conn.execute(f"SET LOCAL ROLE puller_operator; {statement}")
        store.conn.execute("SET lock_timeout = '1 ms'")
        n8n.retry(failed)
        n8n.add("error")
        n8n.add(items=[{"email": ADA}])
        store.catch_up()
        assert (store.ended_ids(), list(leads(store))) == ([1, 2, 3, 4], [ADA])
    assert store.alarms("execution_failed")[0]["summary"].endswith("execution 3.")


def test_rules_are_built_in_steps_beside_those_in_force_and_switch_at_once(
    store, n8n, apply, rules_file, monkeypatch
):
    monkeypatch.setattr(runner, "BATCH_ROWS", 2)
    for number in range(6):
        n8n.add(items=[{"email": f"p{number}@example.com"}])
    apply(rule(rest='status = "old"'))
    store.tick()
    seen = []
    with Store(store.dsn) as ticker:
        ticker.conn.execute("SET lock_timeout = '1 ms'")

        def meanwhile(left):
            if left and len(seen) < 3:
                n8n.add(items=[{"email": f"q{len(seen)}@example.com"}])
                ticker.tick()
                seen.append(list(leads(ticker).values()))

        rules.apply(store, load(rules_file(rule(rest='status = "new"'))), False, meanwhile)
    assert seen == [["old"] * 7, ["old"] * 8, ["old"] * 9]
    assert list(leads(store).values()) == ["new"] * 9


def test_an_interrupted_apply_changes_nothing_and_shows_its_progress(
    store, n8n, apply, rules_file, monkeypatch
):
    n8n.add(items=[{"email": ADA}])
    apply(rule())
    store.tick()
    before = store.contents()
    with monkeypatch.context() as patch:
        patch.setattr("puller.core.store.rules.switch_rule_set", lambda *_, **__: None)
        stopped = store.cli("rules", "apply", rules_file(rule("other")))
    assert "Building: 0 of 1 executions" in stopped.stderr
    store.tick()
    assert store.contents() == before
    assert "1 lead event written" in apply(rule("other"))


@pytest.mark.parametrize("host", ["psycopg"])
def test_a_new_version_doubles_no_event_and_keeps_those_without_a_payload(
    store, n8n, apply, monkeypatch
):
    apply(rule(rest='fields.n = "$.n"'))
    n8n.add(items=[{"email": ADA}], started_at="2020-01-01T00:00:00.000Z")
    n8n.add(items=[{"email": BO, "n": 1}, {"email": CY}])
    store.set("keep_payloads", "1 day")
    store.tick()
    log = store.rows("SELECT * FROM puller.events ORDER BY position")

    def version(number, respell):
        read = reading.keys.read
        with monkeypatch.context() as patch:
            patch.setattr(lead_events, "VERSION", number)
            patch.setattr(reading.keys, "read", lambda k, v, c=None: read(k, respell.get(v, v), c))
            store.tick()
        return [key for key, _ in events(store)]

    assert version(90, {BO: "bob@example.com", CY: "nobody"}) == [ADA, "bob@example.com"]
    assert version(91, {}) == [ADA, BO, CY]
    assert store.rows("SELECT * FROM puller.events ORDER BY position") == log


def test_ticks_go_on_while_a_person_is_erased(store, n8n, apply, monkeypatch):
    apply(rule())
    n8n.add(items=[{"email": ADA}])
    store.tick()
    plan = forget._erase_names

    def plan_and_tick(*arguments):
        planned = plan(*arguments)
        n8n.add(items=[{"email": ADA}, {"email": BO}])
        assert store.tick()["outcome"] == "ok"
        return planned

    monkeypatch.setattr(forget, "_erase_names", plan_and_tick)
    store.conn.execute("SET lock_timeout = '1 ms'")
    store.ok("forget", ADA, "--yes")
    assert store.items(3) == [{"[erased]": True}, {"email": BO}]
    assert events(store) == [(BO, "seen")] * 2
