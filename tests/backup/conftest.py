from zipfile import ZipFile

import pytest

from testkit.store import Store

PERSON = {"email": "ada.quill@example.com"}


def mentions(store, text):
    query = "SELECT count(*) FROM puller.executions WHERE payload::text ILIKE %s"
    return store.value(query, f"%{text}%")


def rewrite(path, member, change):
    """Change one member of a backup, and keep its checksums right."""
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = change(members[member])
    with ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.fixture
def empty(postgres, host):
    """A database with no puller in it."""
    owner = "postgres" if host == "plpy" else "ordinary"
    with Store(postgres.create_database(owner=owner), host) as store:
        name = store.conn.info.dbname
        yield store
    postgres.execute(f"DROP DATABASE {name} (FORCE)")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "puller.backup"


@pytest.fixture
def small(store, n8n):
    """A store of two executions, one of them about a person who was then erased."""
    n8n.add(items=[PERSON])
    n8n.add(items=[{"note": "a\ttab, a \\ and\n\\.\nCOPY x FROM stdin;\nZoë"}])
    store.tick()
    assert mentions(store, PERSON["email"]) == 1
    store.ok("forget", PERSON["email"], "--yes")
    return store
