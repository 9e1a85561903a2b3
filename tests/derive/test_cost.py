"""What rules cost on a sheet that is read again and again, and what they store."""

from collections import Counter

import pytest

from puller.core.derive import erasing, runner
from puller.core.errors import TimeLimitReached
from puller.core.leads import update
from puller.core.store import derived
from puller.core.store import rules as rule_store
from puller.manage import forget
from testkit.flows import ADA, BO, at, leads, rule
from testkit.store import Store
from testkit.waiting import until

SHEET_KEY = '{ email = "$.email", reference = "$.row" }'
SHEET_RULES = f"""
    {rule("received", key=SHEET_KEY)}
    {rule("sold", key=SHEET_KEY, rest='fields.price = "$.price"')}
    [submissions]
    event = "received"
    [[sale]]
    event = "sold"
    amount = "price"
"""
ROWS_READ = """
    SELECT jsonb_object_agg(relname, pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
    WHERE relnamespace = 'puller'::regnamespace AND relkind IN ('r', 'i')
"""
CONNECTIONS = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
ROWS_WRITTEN = """
    SELECT relname, n_tup_ins, n_tup_upd FROM pg_stat_xact_user_tables
    WHERE relname IN ('_lead_events', '_events')
"""


@pytest.fixture
def host():
    return "command"


def sheet(rows):
    return [{"row": n + 1, "email": f"p{n}@example.com", "price": 40} for n in range(rows)]


def archive(store, monkeypatch):
    """A pull that derives nothing."""
    with monkeypatch.context() as patch:
        patch.setattr(runner.Runner, "run", lambda self: iter(()))
        store.catch_up()


def derive(store):
    deriving = runner.Runner(store)
    store.drive(deriving.run())
    assert deriving.errors == {}


def stored_lead_events(store):
    return store.value(
        "SELECT (SELECT count(*) FROM puller._lead_events)"
        " + (SELECT count(*) FROM puller._events WHERE rule_id IS NOT NULL)"
    )


def logged_lead_events(store):
    return store.rows("SELECT * FROM puller.events WHERE type = 'seen' ORDER BY position")


def test_many_rules_on_a_large_batch_do_not_hold_all_their_events_at_once(
    store, n8n, apply, monkeypatch
):
    monkeypatch.setattr(runner, "MOST_EVENTS_HELD", 30)
    sizes = []
    write = derived.write_lead_events

    def measured_write(db, read, events):
        sizes.append(len(events))
        return write(db, read, events)

    monkeypatch.setattr(derived, "write_lead_events", measured_write)
    apply("".join(rule(f"event{n}") for n in range(7)))
    n8n.add(items=sheet(20))
    store.tick()
    assert (sizes, store.alarms()) == ([40, 40, 40, 20], [])
    assert store.value("SELECT count(*) FROM puller.lead_events") == 7 * 20


def test_retries_are_not_compared_with_each_other_when_statistics_are_stale(store, n8n, apply):
    """A VACUUM of an almost empty store makes every index look free to read whole."""
    apply(SHEET_RULES)
    n8n.add(items=sheet(1))
    store.catch_up()
    store.conn.execute("VACUUM")
    retries, rows = 40, 3
    for second in range(retries):
        id = n8n.add(items=sheet(rows), started_at=at(second))
        copied = n8n.executions[id]["data"]
        n8n.add(started_at=at(second + 0.5), retryOf=str(id), mode="retry", data=copied)
    store.catch_up()
    store.conn.execute("VACUUM")
    apply(SHEET_RULES.replace("$.row", r"$.\"row\""))

    # A connection reports what it has read as it ends.
    until(lambda: store.value(CONNECTIONS) == 1)
    store.conn.execute("SELECT pg_stat_force_next_flush()")
    read = store.value(ROWS_READ.replace("get_xact_", "get_"))
    events = retries * rows * 4  # of two rules, with the copies
    assert read["_lead_events_by_key"] > events
    assert max(read["_lead_events_to_log"], read["_lead_events_copied"]) < 10 * events
    assert max(read["_executions_by_workflow"], read["_executions_by_definition"]) < 10 * retries


@pytest.mark.parametrize("is_retried", [False, True])
def test_one_more_read_of_a_sheet_costs_the_same_at_any_age(
    store, n8n, apply, monkeypatch, is_retried
):
    apply(SHEET_RULES)
    seconds, costs = iter(range(100)), []
    for reads in (3, 30):
        for _ in range(reads):
            n8n.add(items=sheet(20), started_at=at(next(seconds)))
        store.catch_up()
        last = n8n.add(items=sheet(20), started_at=at(next(seconds)))
        if is_retried:
            copied = n8n.executions[last]["data"]
            n8n.add(started_at=at(next(seconds)), retryOf=str(last), mode="retry", data=copied)
        archive(store, monkeypatch)
        store.conn.execute("VACUUM")
        with store.conn.transaction():
            before = Counter(store.value(ROWS_READ))
            derive(store)
            costs.append(Counter(store.value(ROWS_READ)) - before)
    assert store.value("SELECT count(*) FROM puller.lead_events") == 35 * 20 * 2
    assert store.value("SELECT sum(amount) FROM puller.ledger") == 20 * 40
    assert costs[1].total() <= 1.2 * costs[0].total(), costs[1] - costs[0]
    assert max(cost["_lead_events_copied"] for cost in costs) <= 10 * 20 * 2  # 10 for each copy


@pytest.mark.parametrize(("most_in_time", "alarms"), [(25, []), (0, ["deriver_broken"])])
def test_a_follow_up_that_runs_out_of_time_goes_on_in_smaller_steps(
    store, n8n, apply, monkeypatch, most_in_time, alarms
):
    apply(rule())
    n8n.add(items=sheet(300))
    steps, run = [], update.Update.run

    def run_unless_large(self):
        steps.append(len(self.batch))
        run(self)
        if len(self.batch) > most_in_time:
            raise TimeLimitReached

    monkeypatch.setattr(update.Update, "run", run_unless_large)
    store.tick()
    assert steps == ([300, 200, 20, 2, 1] if alarms else [300, 200, *[20] * 15])
    assert (len(leads(store)), store.alarms()) == (0 if alarms else 300, alarms)


def test_forgetting_one_row_of_a_sheet_leaves_the_other_rows_and_the_derivers_alone(
    store, n8n, apply, monkeypatch
):
    apply(rule())
    for second in range(3):
        n8n.add(items=sheet(500), started_at=at(second))
    store.catch_up()
    newest_revision = store.value("SELECT max(revision) FROM puller._executions")
    read_by_rules, locate, write = [], erasing.locate, erasing._Task.write

    def count_and_locate(person, execution):
        read_by_rules.append(len(execution.events))
        return locate(person, execution)

    def tick_and_write(self):
        if len(n8n.executions) == 3:
            n8n.add(items=[{"email": BO}])
            with Store(store.dsn, "command") as other:
                other.conn.execute("SET lock_timeout = '1 ms'")
                other.tick()
                assert BO in leads(other)
        write(self)

    monkeypatch.setattr(erasing, "locate", count_and_locate)
    monkeypatch.setattr(erasing._Task, "write", tick_and_write)
    forget.carry_out(store, forget.plan(store, "p400@example.com"))
    forget.finish(store)

    assert [store.items(id)[400] for id in (1, 2, 3)] == [{"[erased]": True}] * 3
    assert len(read_by_rules) == 3
    assert max(read_by_rules) < 500 / 10
    revised = "SELECT execution_id FROM puller._executions WHERE revision > %s"
    assert store.column(revised, newest_revision) == [4]


def test_a_lead_event_is_written_once(store, n8n, apply, monkeypatch):
    apply(rule() + rule(rest='status = "warm"\nname = "second"'))
    n8n.add_many(5, items=sheet(10))
    archive(store, monkeypatch)
    with Store(store.dsn) as fresh, fresh.conn.transaction():
        derive(fresh)
        written = {tuple(row.values()) for row in fresh.rows(ROWS_WRITTEN)}
    assert written == {("_lead_events", 100, 0), ("_events", 0, 0)}
    assert len(logged_lead_events(store)) == 100


@pytest.mark.parametrize(
    "statement",
    [
        'UPDATE puller._lead_events SET data = data || \'{"status": "changed"}\'',
        "UPDATE puller._lead_events SET position = NULL",
        "DELETE FROM puller._lead_events",
        "TRUNCATE puller._lead_events",
        "SET session_replication_role = replica; DELETE FROM puller._lead_events",
    ],
)
def test_the_log_outlasts_any_change_of_lead_events(store, n8n, apply, statement):
    apply(rule())
    n8n.add(items=sheet(3))
    store.tick()
    log = logged_lead_events(store)
    store.conn.execute(statement)
    assert (len(log), logged_lead_events(store)) == (3, log)


@pytest.mark.parametrize(
    "query",
    [
        "WHERE position > 100 ORDER BY position LIMIT 5",
        "ORDER BY position DESC LIMIT 5",
        "WHERE lead_key = 'p7@example.com'",
    ],
)
def test_a_reader_of_the_log_reads_only_what_it_asks_for(network, query):
    with network.conn.transaction():
        network.conn.execute("SET LOCAL enable_seqscan = off")  # as for a large store
        before = Counter(network.value(ROWS_READ))
        network.rows(f"SELECT position, data FROM puller.events {query}")
        assert (Counter(network.value(ROWS_READ)) - before).total() < 20


def test_a_rule_that_is_edited_five_times_leaves_only_its_record_in_the_log(store, n8n, apply):
    n8n.add(items=sheet(10))
    store.tick()
    for edit in range(6):
        apply(rule(rest=f'status = "version {edit}"'))
    statuses = Counter(event["data"]["status"] for event in logged_lead_events(store))
    assert statuses == {f"version {edit}": 10 for edit in range(6)}
    assert stored_lead_events(store) == 60
    for table in ("_placements", "_links", "_identifiers", "_leads"):
        assert store.value(f"SELECT count(*) FROM puller.{table}") == 10


def test_what_an_abandoned_apply_has_built_goes_after_a_day(
    store, n8n, apply, rules_file, monkeypatch
):
    n8n.add(items=[{"email": ADA}])
    store.tick()
    with monkeypatch.context() as patch:
        patch.setattr(rule_store, "switch_rule_set", lambda *_, **__: None)
        store.cli("rules", "apply", rules_file(rule()))
    store.tick()
    assert stored_lead_events(store) == 1

    store.conn.execute(
        "UPDATE puller._rule_sets SET touched_at = touched_at - interval '25 hours';"
        "UPDATE puller._rules SET applied_at = applied_at - interval '25 hours'"
    )
    store.tick()
    assert stored_lead_events(store) == 0
    assert "1 lead event written" in apply(rule())
