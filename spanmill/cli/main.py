"""The list of commands. Each is imported only when it runs, so that `--help` is instant."""

import io
import pkgutil
import sys

import click

from spanmill import __version__

# name: (module:function under spanmill.cli, summary)
SECTIONS = {
    "Run": {
        "serve": ("run.serve:serve", "Start the server."),
        "demo": ("run.demo:demo", "See the whole loop on a sample agent's traces."),
    },
    "Find failures": {
        "projects": ("find.projects:projects", "List the projects."),
        "failures": ("find.failures:failures", "Show what goes wrong in a project, by cause."),
        "signals": ("find.signals:signals", "Choose what counts as a failure."),
        "stats": ("find.stats:stats", "Split failures, latency and cost by any values."),
        "topics": ("find.topics:topics", "Group spans by what their questions mean."),
        "judges": ("find.judges:judges", "Have a model grade live spans."),
        "query": ("find.query:query", "Find spans with a filter."),
        "trace": ("find.trace:trace", "Show one trace as a tree."),
        "annotate": ("find.annotate:annotate", "Label or score spans."),
        "alerts": ("find.alerts:alerts", "Get a message when something starts to go wrong."),
        "import": ("find.import_spans:import_spans", "Load OTLP files, or other tools' downloads."),
    },
    "Curate": {
        "promote": ("curate.promote:promote", "Turn matching spans into dataset examples."),
        "rules": ("curate.rules:rules", "Keep promoting new spans as they arrive."),
        "datasets": ("curate.datasets:datasets", "List, import, edit, review and export datasets."),
        "mcp": ("curate.mcp:mcp", "Offer spans and promotion to a coding agent."),
    },
    "Test": {
        "experiments": ("test.experiments:experiments", "List, show and tag experiments."),
        "compare": ("test.compare:compare", "Tell a regression from noise."),
        "prompts": ("test.prompts:prompts", "List, show, diff and tag prompts."),
        "run": ("test.run:run", "Run a prompt over a dataset as an experiment."),
    },
    "Operate": {
        "status": ("operate.status:status", "Show what the server holds and what it turned away."),
        "keys": ("operate.keys:keys", "Create, list and revoke API keys."),
        "erase": ("operate.erase:erase", "Remove traces and all that was derived from them."),
        "compact": ("operate.compact:compact", "Rewrite the data folder without what was deleted."),
        "backup": ("operate.backup:backup", "Take a consistent copy of a running server's data."),
        "restore": ("operate.backup:restore", "Make a data folder from a backup."),
        "migrate": ("operate.migrate:migrate", "Copy everything over from Phoenix."),
        "migrate-spans": (
            "operate.migrate_spans:migrate_spans",
            "Copy a folder's spans to ClickHouse.",
        ),
    },
}
COMMANDS = {name: entry for section in SECTIONS.values() for name, entry in section.items()}


class _LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = pkgutil.resolve_name(f"spanmill.cli.{COMMANDS[cmd_name][0]}")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(n.ljust(width), about) for n, (_, about) in commands.items()])


@click.group(cls=_LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="spanmill %(version)s")
def main() -> None:
    """Turn OpenTelemetry traces into regression datasets."""
    # On Windows a pipe has a legacy encoding such as cp1252, which lacks most characters.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
