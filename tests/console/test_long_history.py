"""On a store with a long past, the quick ways to read give what the plain ways give."""

from datetime import timedelta

import pytest

from puller.read import activity
from puller.read.execution_list import ExecutionFilter, list_executions
from puller.read.period import ALL_TIME, Period
from puller.read.rights import Rights, take_role
from puller.setup.access import add_login
from testkit import growth

pytestmark = pytest.mark.in_database  # growing a store takes a superuser

COPIES = 20
AT = "coalesce(started_at, stopped_at, 'epoch')"
NEWEST_FIRST = f"ORDER BY {AT} DESC, id DESC"
ROWS_READ = "SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_xact_user_tables"


@pytest.fixture(scope="module")
def grown(pulled):
    """Every 30th execution never started."""
    with pulled("agency") as store:
        growth.grow(store, COPIES, timedelta(days=60))
        store.conn.execute("UPDATE puller._executions SET started_at = NULL WHERE id % 30 = 0")
        add_login(store, "apex", Rights(client="apex"))
        yield store


@pytest.mark.parametrize(
    "change",
    ["CREATE TABLE puller._visits (n int)", "ALTER TABLE puller._stops ADD visits_id bigint"],
)
def test_a_new_table_or_id_must_say_how_it_grows(grown, change):
    with grown.conn.transaction(force_rollback=True):
        grown.conn.execute(change)
        with pytest.raises(RuntimeError, match="visits"):
            growth.check_schema(grown)


@pytest.mark.parametrize(
    ("rollup", "rows"),
    [
        (
            "SELECT client, status, sum(executions) FROM puller.workflow_totals GROUP BY 1, 2",
            "SELECT client, status, count(*) FROM puller.executions GROUP BY 1, 2",
        ),
        (
            "SELECT client, status, leads FROM puller.lead_totals",
            "SELECT client, status, count(*) FROM puller.leads GROUP BY 1, 2",
        ),
        (
            "SELECT hour, type, sum(events) FROM puller.lead_event_hours GROUP BY 1, 2",
            "SELECT date_trunc('hour', occurred_at), type, count(*) FROM puller.lead_events"
            " GROUP BY 1, 2",
        ),
        (
            "SELECT client, sum(amount) FROM puller.ledger_totals GROUP BY 1",
            "SELECT client, sum(net) FROM puller.submissions GROUP BY 1",
        ),
    ],
)
def test_a_grown_rollup_counts_the_grown_rows(grown, rollup, rows):
    assert len(grown.rows(rows)) > 2
    assert not grown.rows(f"({rollup} EXCEPT {rows}) UNION ALL ({rows} EXCEPT {rollup})")


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM puller._ledger WHERE kind = 'refund' OR id % 2 = 0",
        "UPDATE puller._ledger SET buyer = NULL, month = '2020-01-01' WHERE buyer = 'acme'",
    ],
)
def test_the_ledgers_totals_follow_its_entries(grown, change):
    columns = "month, client, buyer, kind"
    with grown.conn.transaction(force_rollback=True):
        grown.conn.execute(change)
        assert grown.rows("TABLE puller.ledger_totals ORDER BY 1, 2, 3, 4") == grown.rows(
            f"SELECT {columns}, count(*) AS entries, sum(amount) AS amount FROM puller.ledger"
            f" GROUP BY {columns} ORDER BY {columns}"
        )


@pytest.mark.parametrize(
    ("status", "condition"),
    [(None, "true"), ("failed", "status = 'error'"), ("success", "status = 'success'")],
)
def test_a_clients_executions_are_those_that_the_view_gives(grown, status, condition):
    listed = list_executions(grown, ExecutionFilter(ALL_TIME, status=status, client="cover"), None)
    query = f"SELECT id FROM puller.executions WHERE client = 'cover' AND {condition}"
    assert [each.id for each in listed] == grown.column(f"{query} {NEWEST_FIRST}")


def test_a_client_gets_no_id_of_another_clients_executions(grown):
    with grown.snapshot():
        take_role(grown, Rights(client="apex"))
        assert len(grown.rows("SELECT FROM puller.newest_executions('apex')")) == 50
        assert not grown.rows("SELECT FROM puller.newest_executions('cover')")


@pytest.mark.parametrize("has_value", ["true", "id % 4 = 0", "id < -12000"])
@pytest.mark.parametrize(
    ("role", "client"),
    [(None, None), (None, "cover"), (None, ""), ("apex", None), ("apex", "cover")],
)
def test_a_page_of_a_common_value_holds_its_newest_matches(grown, has_value, role, client):
    """The value is in all executions, in some, or only in old ones."""
    with grown.conn.transaction(force_rollback=True):
        grown.conn.execute(
            "UPDATE puller._search_terms"
            " SET terms = (SELECT puller._hash_terms(puller._read_terms('all@example.com')))"
            f" WHERE archive_id IN (SELECT id FROM puller._executions WHERE {has_value})"
        )
        take_role(grown, Rights(client=role))
        matches = grown.named_rows(
            f"SELECT id, {AT} AS at FROM puller.executions WHERE {has_value.replace('%', '%%')}"
            f" AND shows_payload AND client = coalesce(%(client)s, client) {NEWEST_FIRST} LIMIT 20",
            {"client": client},
        )
        assert len(matches) == (0 if role and client else 20)
        ids = [each["id"] for each in matches]
        page = "SELECT puller.search_page('all@example.com', 10, %s"
        assert grown.column(f"{page})", client) == ids[:10]
        for last in matches[9:10]:
            assert grown.column(f"{page}, %s, %s)", client, last["at"], last["id"]) == ids[10:]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT FROM puller.newest_executions('apex', 10)",
        "SELECT lead_keys, advice FROM puller.failures WHERE id = {failure}",
    ],
)
def test_a_clients_lookup_reads_no_history(grown, query):
    failure = grown.value("SELECT max(id) FROM puller.failures WHERE client = 'apex'")
    with grown.snapshot():
        take_role(grown, Rights(client="apex"))
        before = grown.value(ROWS_READ)
        assert grown.rows(query.format(failure=failure))
        assert grown.value(ROWS_READ) - before < 1500  # the store has 4,900 executions


@pytest.mark.parametrize("client", [None, "apex"])
@pytest.mark.parametrize("executions", [300, 1000])
def test_the_workflows_figures_read_each_execution_of_the_period_once(grown, executions, client):
    newest = "SELECT started_at FROM puller.executions WHERE started_at IS NOT NULL ORDER BY 1 DESC"
    starts = grown.column(f"{newest} LIMIT {executions}")
    rows_read = f"{ROWS_READ} WHERE relname = '_executions'"
    with grown.conn.transaction(force_rollback=True):
        # In the order in which pulls write them, which makes the index of start times look cheap.
        grown.conn.execute("CLUSTER puller._executions USING _executions_by_start")
        grown.conn.execute("ANALYZE puller._executions")
        before = grown.value(rows_read)
        figures = activity.workflow_figures(grown, Period(starts[-1], starts[0]), client)
        assert sum(each.median is not None for each in figures) > 1
        assert grown.value(rows_read) - before < 1.2 * executions
