"""`python -m benchmarks --help`. Run them on a machine that is doing nothing else."""

import random
from collections.abc import Callable
from pathlib import Path

import click

from benchmarks import curation, features, ingest, pages, peers, scale, topics


def common(spans: int) -> Callable[[Callable[..., None]], Callable[..., None]]:
    seed = click.option("--seed", default=random.randrange(2**32), help="[default: a new one]")
    size = click.option("--spans", default=spans, show_default=True)
    return lambda command: seed(size(command))


agents_option = click.option(
    "--agents", is_flag=True, help="Send agent traffic of 14 KB a span, not 2.5 KB."
)
store_option = click.option(
    "--span-store",
    "server_arguments",
    metavar="URL",
    callback=lambda _, __, url: ["--span-store", url] if url else [],
    help="Such as chdb:///{folder}/spans, where {folder} is the scratch data folder.",
)


@click.group()
def main() -> None:
    """Each benchmark starts its own servers, checks every answer, and prints a table."""


@main.command("peers")
@common(10_000)
@click.option(
    "--environments",
    type=click.Path(path_type=Path, resolve_path=True),
    default=Path.home() / ".cache" / "spanmill-peers",
    help="Where the peers are installed, on first use.",
)
@click.option("--alone", is_flag=True, help="Leave the peers out.")
@agents_option
def side_by_side(spans: int, seed: int, environments: Path, alone: bool, agents: bool) -> None:
    """Spanmill, Phoenix and MLflow on the same data."""
    peers.run(spans, seed, None if alone else environments, agents)


only_option = click.option("--only", default="", help="Only the cases whose name has this text.")
main.command("ingest", help=ingest.__doc__)(common(200_000)(only_option(store_option(ingest.run))))
main.command("features", help=features.__doc__)(common(100_000)(agents_option(features.run)))
main.command("curation", help=curation.__doc__)(common(100_000)(curation.run))
main.command("pages", help=pages.__doc__)(common(10**6)(store_option(pages.run)))
main.command("scale", help=scale.__doc__)(common(10**7)(store_option(scale.run)))
labelled = click.argument("labelled", type=click.Path(exists=True, dir_okay=False, path_type=Path))
main.command("topics", help=topics.run.__doc__)(
    labelled(click.option("--seed", default=0)(topics.run))
)

if __name__ == "__main__":
    main()
