"""A restore repeats the erasures that were made after its backup."""

from pathlib import Path

from testkit import trade
from testkit.flows import ADA, BO, leads


def test_a_newer_backup_gives_its_erasures(store, n8n, apply, empty, new_store, tmp_path, postgres):
    apply(trade.rules())
    for email, crm_id in ((ADA, 41), (BO, 42)):
        trade.happen(
            n8n, "11-03 10:00", "received", email=email, crm_id=crm_id, source=f"for {email[:2]}"
        )
        trade.happen(n8n, "11-04 10:00", "sold", crm_id=crm_id, price=30, buyer="acme")
    n8n.add(workflow="mail", items=[{"to": ADA, "text": "for ad"}])
    store.tick()
    store.ok("backup", tmp_path / "old")
    store.ok("forget", ADA, "--yes", "--asked-by", "Rae\\\tS")
    store.ok("backup", tmp_path / "new")
    foreign = new_store()  # a copy of the same template
    foreign.conn.execute("UPDATE puller._install SET salt = DEFAULT")
    foreign.ok("backup", tmp_path / "foreign")

    refused = empty.cli("restore", tmp_path / "old", "--erasures-from", tmp_path / "foreign")
    assert ("another store" in refused.output, empty.value("SELECT to_regnamespace('puller')")) == (
        True,
        None,
    )
    said = empty.ok("restore", tmp_path / "old", *["--erasures-from", tmp_path / "new"] * 2)
    assert "Repeated 1 erasure " in said
    empty.backfill()
    assert (set(leads(empty)), trade.statements(empty)) == ({BO}, {("11", "acme"): 60})
    assert [each for each in (ADA, "for ad") if each in postgres.data(empty.dsn)] == []
    assert [empty.items(id) for id in range(1, 6)] == [store.items(id) for id in range(1, 6)]


def test_a_list_of_erasures_that_cannot_be_read_stops_the_restore(small, empty, path, monkeypatch):
    small.ok("backup", path)
    read_text = Path.read_text

    def refuse_the_list(file, **options):  # file modes would not stop root
        if file.name.startswith("erasures-"):
            raise PermissionError
        return read_text(file, **options)

    monkeypatch.setattr(Path, "read_text", refuse_the_list)
    assert "may not read" in empty.cli("restore", path).output
    assert empty.value("SELECT to_regnamespace('puller')") is None
