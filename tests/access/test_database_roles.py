"""A client's role reads nothing of another client, and a viewer's role no person.

These tests ask Postgres what a role can read, so they cover a new view or function by themselves.
"""

from collections import Counter

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from testkit.postgres import Postgres
from testkit.store import Store
from tests.money.agency import EXPECTED

from .private import CLIENT_OF_EXECUTION, PERSONAL, WORKFLOWS, found_in, of_other_clients
from .reading import leaks, views_of

pytestmark = pytest.mark.either_mode


def assert_reads_only(role, client):
    assert leaks(role, of_other_clients(client)) == {}
    for view, columns in views_of(role).items():
        if "client" in columns:
            assert set(role.column(f"SELECT client FROM puller.{view}")) <= {client}, view

    own = sorted(id for id, owner in CLIENT_OF_EXECUTION.items() if owner == client)
    assert role.column("SELECT execution_id FROM puller.executions ORDER BY 1") == own
    for rollup in ("workflow_hours", "workflow_totals"):
        assert role.value(f"SELECT sum(executions) FROM puller.{rollup}") == len(own)
    net = Counter()
    for entry in EXPECTED["ledger"]:
        if entry["client"] == client:
            net[entry["month"], entry["buyer"]] += entry["amount"]
    statements = role.rows("SELECT to_char(month, 'YYYY-MM'), buyer, net FROM puller.statements")
    assert {(row["to_char"], row["buyer"]): row["net"] for row in statements} == net


@pytest.mark.parametrize("client", WORKFLOWS)
def test_a_client_reads_nothing_of_another(at_agency, client):
    assert_reads_only(at_agency("--client", client.title()), client)


def test_the_search_for_leaks_finds_them_where_nothing_is_hidden(agency):
    texts = {view: str(agency.rows(f"TABLE puller.{view}")) for view in ("executions", "leads")}
    assert found_in(texts["executions"], PERSONAL) == PERSONAL
    assert len(found_in(texts["leads"], of_other_clients("sunny"))) > 100


def test_a_client_reads_all_that_is_its_own(agency, at_agency):
    role = at_agency("--client", "Apex")
    shared_nodes = agency.column("SELECT unnest(nodes) FROM puller.workflows WHERE client = ''")
    hidden = "'{payload,payload_json,workflow,shows_payload,label}'::text[]"
    for view, columns in views_of(role).items():
        if "client" in columns:
            query = f"SELECT to_jsonb(v) - {hidden} FROM puller.{view} v WHERE client = 'apex'"
            query += " ORDER BY 1"
            own = [row for row in agency.column(query) if row.get("node") not in shared_nodes]
            assert role.column(query) == own, view
    with_payload = "SELECT DISTINCT workflow_id FROM puller.executions WHERE {} IS NOT NULL"
    for column in ("payload", "payload_json", "workflow"):
        assert set(role.column(with_payload.format(column))) == set(WORKFLOWS["apex"].values())
    sven = "sven.quarry@example.com"
    assert role.value("SELECT puller.lead_key(%s)", "+1 312 555 0195") == sven
    assert set(role.column("SELECT workflow_id FROM puller.search(%s)", sven)) == {
        WORKFLOWS["apex"]["Apex Roofing intake"]
    }


def test_a_viewer_reads_the_figures_and_no_person(at_agency):
    viewer = at_agency("--viewer")
    assert leaks(viewer, PERSONAL) == {}
    assert viewer.value("SELECT sum(amount) FROM puller.ledger") == EXPECTED["totals"]["net"]
    assert Counter(viewer.column("SELECT fields ->> 'source' FROM puller.submissions")) == Counter(
        each["source"] for each in EXPECTED["submissions"]
    )


def test_a_viewer_of_one_client_has_both_limits(agency, role_with):
    role = role_with(agency, "--viewer", "--client", "cover")
    assert leaks(role, PERSONAL) == {}
    assert_reads_only(role, "cover")


def test_a_prepared_statement_follows_a_change_of_role(agency, at_agency):
    """As behind PostgREST, which keeps its statements and takes a role for each request."""
    for options, private in (
        (["--viewer"], PERSONAL),
        (["--client", "Apex"], of_other_clients("apex")),
    ):
        role = at_agency(*options)
        limited = agency.value(
            "SELECT role FROM puller.roles WHERE %s = ANY (members)", role.conn.info.user
        )
        with Store(agency.dsn) as pooled:
            for view in views_of(role):
                query = f"SELECT v::text FROM puller.{view} v"
                pooled.conn.execute(f"RESET ROLE; PREPARE {view}_ AS {query}; EXECUTE {view}_")
                pooled.conn.execute(f"SET ROLE {limited}")
                seen = pooled.column(f"EXECUTE {view}_")
                assert sorted(seen) == sorted(role.column(query)), view
                assert not found_in("\n".join(seen), private), view


def test_views_that_have_lost_their_owner_refuse_a_client(own_agency, role_with):
    """As after pg_restore --no-owner."""
    role = role_with(own_agency, "--client", "sunny")
    owner = own_agency.value("SELECT 'puller_views' || puller._get_role_suffix()")
    own_agency.conn.execute(f"REASSIGN OWNED BY {owner} TO {own_agency.conn.info.user}")
    answered = []
    for view, columns in views_of(role).items():
        for column in (columns[0], "count(*)"):
            try:
                role.rows(f"SELECT {column} FROM puller.{view}")
                answered.append(view)
            except psycopg.errors.InsufficientPrivilege as error:
                assert "Run: puller install" in str(error)
    assert set(answered) == {"closed_months", "settings"}
    own_agency.ok("install")
    assert_reads_only(role, "sunny")


def test_a_grant_replaces_the_earlier_one_and_can_be_revoked(own_agency, role_with):
    role = role_with(own_agency, "--client", "sunny")
    name, clients = role.conn.info.user, "SELECT DISTINCT client FROM puller.leads"
    own_agency.ok("grant", name.upper(), "--client", "apex")
    own_agency.ok("install")
    assert role.column(clients) == ["apex"]
    own_agency.ok("revoke", name)
    own_agency.ok("install")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        role.column(clients)


def test_a_member_of_two_clients_roles_is_told_to_take_one(agency, role_with, postgres):
    sunny, apex = (role_with(agency, "--client", client) for client in ("sunny", "apex"))
    postgres.execute(f"GRANT {apex.conn.info.user} TO {sunny.conn.info.user}")
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="SET ROLE"):
        sunny.rows("TABLE puller.leads")
    sunny.conn.execute(f"SET ROLE {apex.conn.info.user}")
    assert sunny.column("SELECT DISTINCT client FROM puller.leads") == ["apex"]


def test_a_grant_that_would_not_limit_the_role_is_refused(agency, postgres):
    reader = agency.value("SELECT 'puller_reader' || puller._get_role_suffix()")
    postgres.execute(f"CREATE ROLE sees_all NOINHERIT IN ROLE {reader}; CREATE ROLE nothing_yet")
    for arguments, message in {
        "sees_all --client=apex": "can already read the store",
        "postgres --viewer": "can already read the store",
        "nobody --viewer": 'CREATE ROLE "nobody" LOGIN',
        "nothing_yet": "Give --client NAME, --viewer or both",
        "nothing_yet --viewer --client=": "--client is empty",
        "nothing_yet --client=apx": "Choose from: apex, cover, sunny",
    }.items():
        result = agency.cli("grant", *arguments.split())
        assert (result.exit_code, message in result.output) == (1, True), result.output


def test_roles_and_logins_come_back_with_a_backup(own_agency, role_with, postgres, tmp_path):
    role = role_with(own_agency, "--client", "sunny")
    own_agency.ok("token", "add", "ann", "--client", "apex")
    own_agency.ok("backup", tmp_path / "backup")
    with Store(postgres.create_database(owner=own_agency.conn.info.user)) as restored:
        said = restored.ok("restore", "--rehearse", tmp_path / "backup")
        assert f"as they had at the backup: {role.conn.info.user}, ann." in said
        assert "ann   client apex" in restored.ok("token", "list")
        with Store(make_conninfo(restored.dsn, user=role.conn.info.user)) as there:
            assert_reads_only(there, "sunny")
            restored.ok("revoke", role.conn.info.user)
    assert role.column("SELECT DISTINCT client FROM puller.leads") == ["sunny"]


def test_where_no_role_can_be_made_a_limited_login_is_refused_and_the_advice_works():
    with Postgres() as server:
        server.execute("CREATE ROLE plain LOGIN")
        with Store(server.create_database(owner="plain")) as store:
            store.ok("install", "--external")
            store.ok("token", "add", "ann")
            refused = store.cli("token", "add", "bo", "--viewer")
            assert (refused.exit_code, refused.stdout) == (1, "")
            assert store.column("SELECT name FROM puller.logins") == ["ann"]
            server.execute(refused.output.split('"')[1])
            store.ok("token", "add", "bo", "--viewer")
