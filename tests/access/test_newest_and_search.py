"""newest_executions and search_page, as a client's role calls them."""

from datetime import UTC, datetime, timedelta

import pytest
from psycopg.conninfo import make_conninfo

from testkit.flows import ADA, rule
from testkit.store import Store

RULES = f"""
{rule(workflow="w2")}

[[client]]
name = "sunny"
workflows = ["w1", "w3"]

[[client]]
name = "apex"
workflows = ["w2"]
"""
START = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=1)


@pytest.fixture
def sunny(store, n8n, apply, role_with):
    for workflow in ("w1", "w2", "w3"):
        n8n.add(workflow=workflow, started_at=START - timedelta(hours=1))
    store.tick()
    apply(RULES)
    return role_with(store, "--client", "sunny")


def n8n_ids(store, ids):
    return [store.value("SELECT execution_id FROM puller.executions WHERE id = %s", i) for i in ids]


def test_the_documented_paging_of_a_search_passes_an_execution_that_never_started(
    store, n8n, sunny
):
    sent = [n8n.add(items=[{"email": ADA}], started_at=START) for _ in range(2)]
    sent.append(n8n.add(items=[{"email": ADA}], startedAt=None))
    store.tick()
    found, page = [], sunny.column("SELECT puller.search_page(%s, 1)", ADA)
    while page:
        found += page
        page = sunny.column(
            "SELECT puller.search_page(%s, 1, before => started_at, before_id => id)"
            " FROM puller.executions WHERE id = %s",
            ADA,
            page[-1],
        )
    assert n8n_ids(store, found) == sent[::-1]


def test_a_null_among_the_statuses_lets_no_other_status_in(store, n8n, sunny):
    failed = n8n.add("error")
    n8n.add("crashed")
    store.tick()
    ids = sunny.column("SELECT id FROM puller.newest_executions('sunny', 50, '{error,NULL}')")
    assert n8n_ids(store, ids) == [failed]


def test_a_null_time_is_no_limit(store, n8n, sunny):
    sent = n8n.add(items=[{"email": ADA}])
    store.tick()
    newest = "SELECT id FROM puller.newest_executions('sunny', 1, since => NULL, before => NULL)"
    found = "SELECT puller.search_page(%s, before => NULL)"
    assert n8n_ids(store, sunny.column(newest) + sunny.column(found, ADA)) == [sent, sent]


@pytest.mark.parametrize(
    "query",
    [
        f"SELECT execution_id, workflow_name FROM puller.search('{ADA}')",
        "SELECT * FROM puller.newest_executions('apex')",
        f"SELECT * FROM puller.find_leads('{ADA}')",
    ],
    ids=["search", "newest_executions", "find_leads"],
)
def test_a_client_that_takes_a_group_role_gains_nothing(store, n8n, sunny, postgres, query):
    n8n.add(workflow="w2", items=[{"email": ADA}])
    store.tick()
    assert store.rows(query)
    client = sunny.value("SELECT session_user::text")
    group = f"reports_of_{client}"
    postgres.execute(f"CREATE ROLE {group} ROLE {client}")
    store.conn.execute(
        f"GRANT USAGE ON SCHEMA puller TO {group}; GRANT SELECT ON puller.executions TO {group};"
        f"GRANT EXECUTE ON FUNCTION puller.search, puller.newest_executions, puller.find_leads"
        f" TO {group}"
    )
    with Store(make_conninfo(store.dsn, user=client)) as session:
        assert session.rows(query) == []
        session.conn.execute(f"SET ROLE {group}")
        assert session.rows("SELECT id FROM puller.executions WHERE client = 'apex'") == []
        assert session.rows(query) == []
