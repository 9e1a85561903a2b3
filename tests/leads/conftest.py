from contextlib import contextmanager

import pytest

from puller.demo.recorded import recorded_n8n
from testkit.stage import Stage
from testkit.store import NETWORK_RULES, Store


@pytest.fixture(scope="package")
def pulled_network(postgres):
    """The name of a database that holds the recording, with its rules applied."""
    with Stage().serving() as n8n:
        recorded = recorded_n8n()
        n8n.executions, n8n.workflows = recorded.executions, recorded.workflows
        with Store(postgres.create_database("with_plpy")) as store:
            store.add_source(n8n)
            store.ok("rules", "apply", NETWORK_RULES)
            store.catch_up()
            name = store.conn.info.dbname
        yield name
    postgres.execute(f"DROP DATABASE {name} (FORCE)")


@contextmanager
def copy_of(postgres, template):
    with Store(postgres.create_database(template)) as store:
        name = store.conn.info.dbname
        yield store
    postgres.execute(f"DROP DATABASE {name} (FORCE)")


@pytest.fixture(scope="package")
def network(postgres, pulled_network):
    """Shared by the tests that change nothing."""
    with copy_of(postgres, pulled_network) as store:
        yield store


@pytest.fixture
def own_network(postgres, pulled_network):
    with copy_of(postgres, pulled_network) as store:
        yield store


@pytest.fixture
def rules_file(tmp_path):
    def write(text):
        path = tmp_path / "rules.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture
def apply(store, rules_file):
    return lambda text, *options: store.ok("rules", "apply", rules_file(text), *options)
