"""The `puller` command."""

from importlib import import_module
from typing import Any

import click

from .common import EXPECTED, describe, dsn_option
from .output import printable

# The headings of `puller --help`, each with its commands by the module that has them.
COMMAND_GROUPS = {
    "Get started": {
        "setup": ["demo", "up"],
        "configure": ["source"],
        "rules": ["rules"],
        "serve": ["serve"],
    },
    "See what happened": {
        "health": ["status", "report"],
        "executions": ["find", "show"],
        "leads": ["lead"],
        "assistant": ["mcp"],
    },
    "Act on failures and alarms": {
        "retry": ["retry", "owed"],
        "health": ["ack", "unack", "mute", "unmute"],
    },
    "Send invoices": {"closing": ["statement", "adjust", "close"]},
    "Correct, export or erase a person": {
        "links": ["merge", "split"],
        "erasure": ["export", "forget", "readmit"],
    },
    "Give access": {"access": ["token", "grant", "revoke"]},
    "Pull from this machine": {"pulling": ["backfill", "tick", "run", "verify"]},
    "Change settings": {"configure": ["config"], "prices": ["price"]},
    "Look after the store": {"health": ["doctor"], "setup": ["install", "down", "uninstall"]},
    "Back up": {"backup": ["backup", "restore", "take-over"]},
}
MODULE_OF_COMMAND = {
    name: module
    for group in COMMAND_GROUPS.values()
    for module, names in group.items()
    for name in names
}


class Puller(click.Group):
    """It imports only the command that runs, as importing all would double a command's time."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULE_OF_COMMAND)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands:
            # For a mistyped name all are loaded, so that click can suggest the nearest.
            only = MODULE_OF_COMMAND.get(cmd_name)
            for module in [only] if only else set(MODULE_OF_COMMAND.values()):
                for command in import_module(f"{__name__}.{module}").COMMANDS:
                    self.add_command(command)
        return self.commands.get(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, MODULE_OF_COMMAND))
        for heading, group in COMMAND_GROUPS.items():
            names = [name for names in group.values() for name in names]
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(heading):
                formatter.write_dl(
                    [(f"{each.name:{width}}", each.get_short_help_str(130)) for each in commands]
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except EXPECTED as error:
            click.echo("Error: " + printable(describe(error), keep="\n"), err=True)
            # Monitoring tools take 1 for a warning, and a status that cannot be read is worse.
            ctx.exit(2 if ctx.invoked_subcommand == "status" else 1)


@click.group(cls=Puller, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="n8n-puller")
@dsn_option
def main() -> None:
    """Keep every n8n execution in Postgres, with a history per lead and alarms.

    New here? Run "puller demo". Commands find the database through --dsn, then PULLER_DSN,
    then libpq's variables, then the private one from "puller up".
    """
