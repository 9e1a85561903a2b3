"""backup, restore and take-over."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import click
from rich.filesize import decimal

from ..core.errors import PullerError
from ..core.plurals import counted
from ..core.store import settings, silent_copy
from ..hosts.psycopg import Psycopg
from ..manage import forget
from ..setup import boot
from ..setup.backup import erasures, file, make, private
from ..setup.backup import restore as restorer
from ..setup.cluster import DATABASE, Cluster
from .common import LIBPQ_VARIABLES, connect, dsn_option, given_dsn, store
from .output import say
from .setup import boot_option

TAKE_OVER_QUESTION = (
    "Does this copy replace the original, and send its alerts and heartbeats? "
    "For a rehearsal, answer no"
)


@click.command()
@click.argument("path", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path))
@dsn_option
def backup(path: Path) -> None:
    """Write the store, with the key to its vault, to one file.

    Pulls go on meanwhile. An earlier backup of that name is replaced once the new one is complete.
    """
    if str(path) == "-":
        raise PullerError("A backup cannot go to standard output. Name a file.")
    made = make.back_up(connect(), path)
    say(f"Wrote {path} ({decimal(path.stat().st_size)}).")
    if made.has_root_key:
        say("It holds the store and opens its vault, so guard it like your n8n's API key.")
    else:
        say("It holds the store, and no API key. Keep those of your sources elsewhere.")
    if made.lacks_root_key:
        say("The server cannot read the vault's root key. See: puller doctor", fg="red", err=True)
    if made.lacks_supabase_secrets:
        say("Secrets in Supabase Vault are not in it, as that vault's key cannot be read.")
    if made.views:
        say(f"It also holds your views: {', '.join(map(str, made.views))}")
    say("It does not hold your roles and grants, or your other objects outside the schema puller.")


@click.command()
@click.argument(
    "path", metavar="FILE", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option(
    "--take-over/--rehearse",
    "takes_over",
    default=None,
    help="Whether the copy replaces the original. A rehearsal pulls, but sends no alert or "
    "heartbeat and does not start at boot. Without either, you are asked.",
)
@click.option(
    "--erasures-from",
    "newer",
    metavar="FILE",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A newer backup of the same store. Whoever was erased up to then is erased again.",
)
@boot_option
@dsn_option
def restore(
    path: Path, takes_over: bool | None, newer: tuple[Path, ...], at_boot: bool | None
) -> None:
    """Bring a backup into a new private Postgres, or into the empty database that --dsn names.

    It needs no n8n, restores all or nothing, and never overwrites a store that holds anything.
    People who were erased after the backup are erased again, if PULLER_HOME has a record of that.
    """

    def repeat_erasures(db: Psycopg) -> int:
        if later := erasures.find_later(db, list(newer)):
            forget.repeat(db, later)
        return len(later)

    cluster = Cluster.default()
    with file.reading(path) as source:
        if takes_over is None and sys.stdin.isatty():
            takes_over = click.confirm(TAKE_OVER_QUESTION, default=None)
        if _names_another_database(cluster):
            db = connect()
            restored = restorer.restore(db, source, False, takes_over, say, repeat_erasures)
            _schedule_and_report(db, source.manifest, restored)
        else:
            restored = _restore_privately(cluster, source, takes_over, at_boot, repeat_erasures)
    if restored.external:
        say("It is in external mode. To pull, run: puller run")
    else:
        say("pg_cron pulls again within five minutes. Check it with: puller doctor")
    if restored.is_silent:
        say(
            "This copy sends no alert and no heartbeat. If it replaces the original, run: "
            "puller take-over",
            fg="red",
            err=True,
        )


@click.command("take-over")
@boot_option
@dsn_option
def take_over(at_boot: bool | None) -> None:
    """Let a restored copy replace the original: it sends alerts and heartbeats from now on.

    The private Postgres then also starts at boot.
    """
    db, cluster = store(), Cluster.default()
    was_silent = silent_copy.is_silent_copy(db)
    silent_copy.set_silent_copy(db, is_silent=False)
    if was_silent:
        say("This store sends alerts and heartbeats from its next pull on.")
        say("If the original still runs, stop it, or its heartbeats will hide a failure here.")
    else:
        say("This store is no silent copy. It sends its alerts and heartbeats already.")
    if Path(db.conn.info.host) == cluster.data:
        db.conn.close()  # systemd may restart the server
        boot.arrange(cluster, at_boot, say)
        boot.start_server(cluster, say)


def _restore_privately(
    cluster: Cluster,
    source: file.Backup,
    takes_over: bool | None,
    at_boot: bool | None,
    repeat_erasures: Callable[[Psycopg], int],
) -> restorer.Restored:
    with private.started(cluster, say), Psycopg(cluster.dsn()) as db:
        restored = restorer.restore(db, source, True, takes_over, say, repeat_erasures)
    with Psycopg(cluster.dsn()) as db:
        _schedule_and_report(db, source.manifest, restored)
    is_rehearsal = takes_over is False
    if not is_rehearsal or at_boot is not None:
        boot.arrange(cluster, at_boot, say)
        boot.start_server(cluster, say)
    say(f"Postgres runs in {cluster.home}.")
    return restored


def _names_another_database(cluster: Cluster) -> bool:
    """The Docker image points libpq's variables at the private Postgres, even before it exists."""
    if given_dsn() or os.environ.get("PULLER_DSN"):
        return True
    named = {name: os.environ[name] for name in LIBPQ_VARIABLES if os.environ.get(name)}
    if not named:
        return False
    named.pop("PGUSER", None)
    return named != {"PGHOST": str(cluster.data), "PGDATABASE": DATABASE}


def _schedule_and_report(db: Psycopg, manifest: file.Manifest, restored: restorer.Restored) -> None:
    """Schedule first. Printing fails on a closed pipe, and the store must pull all the same."""
    try:
        restorer.schedule(db, restored)
        if restored.repeated_erasures:
            erasures.save_at_home(db)
            forget.finish(db)
    finally:
        _report(db, manifest, restored)


def _report(db: Psycopg, manifest: file.Manifest, restored: restorer.Restored) -> None:
    executions = counted(db.value("SELECT count(*) FROM puller.executions"), "execution")
    leads = counted(db.value("SELECT count(*) FROM puller.leads"), "lead")
    say(f"Restored {executions} and {leads}, as of {manifest.made_at}.")
    if restored.replaced_empty_store:
        say("They replace the empty store that was there, with its sources and settings.")
    if restored.repeated_erasures:
        say(f"Repeated {counted(restored.repeated_erasures, 'erasure')} from after that time.")
    if count := db.value("SELECT count(*) FROM puller.erasure_doubts"):
        places = counted(count, "place")
        say(f"{places} may hold an erased person's data. Run: puller forget --review", fg="yellow")
    say(
        "Anybody who was erased later, and whom neither this machine nor --erasures-from knows of, "
        "is back. Erase them again with: puller forget KEY"
    )
    _report_what_was_lost(restored)
    _report_access(db)


def _report_what_was_lost(restored: restorer.Restored) -> None:
    for view, cause in restored.failed_views:
        say(f"Your view {view} was not restored: {cause}.", fg="yellow")
    if restored.failed_views:
        say(f"The SQL of your views is in the backup. See: unzip -p FILE {file.MANIFEST}")
    for command in restored.commands_for_lost_secrets:
        say(f"A secret could not be restored. Give it again: {command}", fg="yellow")


def _report_access(db: Psycopg) -> None:
    if names := db.column(
        "SELECT name FROM puller.logins UNION SELECT unnest(members) FROM puller.roles ORDER BY 1"
    ):
        say(f"These have access again, as they had at the backup: {', '.join(names)}.", fg="yellow")
        say("To end one, run: puller token remove NAME, or puller revoke ROLE")
    suffix = settings.get_role_suffix(db)
    roles = f"puller_reader{suffix} and puller_operator{suffix}"
    if db.value("SELECT to_regrole(%s)", f"puller_reader{suffix}"):
        say(f"The roles here are {roles}. Your own roles were not in the backup.")
    else:
        say(f"This role may not create {roles}. Have both created, and run: puller install")


COMMANDS = [backup, restore, take_over]
