"""`spanmill compare`."""

import itertools
import math
import sys
from pathlib import Path
from typing import Any, get_args
from urllib.parse import urlencode

import click

from curation.contract.comparisons import DEFAULT_ALPHA, ReadingOptions, Show
from spanmill.cli.output import print_json
from spanmill.cli.remote import GATE_FAILED, remote
from spanmill.cli.test.comparison import formats, report
from spanmill.client import Client
from spanmill.client.connection import segment

_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)


def _bounds(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    bounds = {}
    for text in given:
        name, _equals, number = text.rpartition("=")
        if name in bounds:
            raise click.BadParameter(f"{name!r} is given twice.")
        bounds[name] = click.FLOAT(number) if name else math.nan
        if not math.isfinite(bounds[name]):
            raise click.BadParameter(f"{text!r} is not of the form NAME=0.9.")
    return bounds


def _labels(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, list[str]]:
    labels: dict[str, list[str]] = {}
    for text in given:
        name, equals, label = text.partition("=")
        if not equals:
            raise click.BadParameter(f"{text!r} is not of the form NAME=LABEL.")
        labels.setdefault(name, []).append(label)
    return labels


@click.command()
@click.argument("baseline")
@click.argument("candidates", nargs=-1, required=True)
@click.option("--dataset", help="Where to look for names and tags.")
@click.option(
    "--fail-on-regression",
    is_flag=True,
    help="Exit 1 on a significant regression, or when results are missing.",
)
@click.option(
    "--min-score",
    "min_scores",
    multiple=True,
    metavar="NAME=X",
    callback=_bounds,
    help="Exit 1 when this evaluator's mean is under X.",
)
@click.option(
    "--max-score",
    "max_scores",
    multiple=True,
    metavar="NAME=X",
    callback=_bounds,
    help="Exit 1 when this lower-is-better evaluator's mean is over X.",
)
@click.option("--allow-unfinished", is_flag=True, help="Let missing runs and scores through.")
@click.option("--lower-is-better", multiple=True, metavar="NAME", help="For this evaluator.")
@click.option(
    "--pass-label",
    "pass_labels",
    multiple=True,
    metavar="NAME=LABEL",
    callback=_labels,
    help="Score this label of this evaluator as 1, and its other labels as 0.",
)
@click.option("--ignore", multiple=True, metavar="NAME", help="Leave this evaluator out.")
@click.option(
    "--alpha",
    default=DEFAULT_ALPHA,
    show_default=True,
    help="How often noise may get a verdict. Half of those are false alarms.",
)
@click.option("--by", metavar="split|metadata.KEY", help="Also give a verdict for each group.")
@click.option(
    "--show",
    type=click.Choice(get_args(Show)),
    default="regressed",
    show_default=True,
    help="Which examples to print.",
)
@click.option(
    "--examples",
    type=click.IntRange(0, 10**9),
    default=5,
    show_default=True,
    help="How many of them.",
)
@click.option("--markdown", type=_FILE, help="Write the report for a pull request.")
@click.option("--junit", type=_FILE, help="Write the gate's checks as JUnit XML.")
@remote
def compare(
    client: Client,
    baseline: str,
    candidates: tuple[str, ...],
    dataset: str | None,
    lower_is_better: tuple[str, ...],
    pass_labels: dict[str, list[str]],
    ignore: tuple[str, ...],
    show: Show,
    examples: int,
    markdown: Path | None,
    junit: Path | None,
    as_json: bool,
    **rules: Any,
) -> None:
    """Tell whether each candidate is better or worse than the baseline, or only noise apart.

    Give an experiment by its id, its name, a tag, or git:SHA.

    \b
    Examples:
      spanmill compare prompt-v1 prompt-v2 --by split
      spanmill compare baseline prompt-v2 --fail-on-regression --min-score correct=0.9
    """
    if junit and not (rules["fail_on_regression"] or rules["min_scores"] or rules["max_scores"]):
        raise click.UsageError("--junit needs --fail-on-regression, --min-score or --max-score.")
    options = ReadingOptions(
        dataset=dataset, lower_is_better=lower_is_better, pass_labels=pass_labels, ignore=ignore
    )
    comparison = client.experiments.compare(baseline, *candidates, **rules, **options)
    compared = [comparison["baseline"], *(c["experiment"] for c in comparison["candidates"])]
    ids = [experiment["id"] for experiment in compared]  # A tag could move in the meantime.
    rows = client.experiments.compare_examples(
        *ids, show=show, page_size=min(examples, 100), **options
    )
    shown = list(itertools.islice(rows, examples))
    blocks = list(report.blocks(comparison, shown, show))
    if markdown:
        page = f"{client.url}/datasets/{segment(compared[0]['dataset_id'])}/compare"
        link = f"{page}?{urlencode({'experimentId': ids}, doseq=True)}"
        markdown.write_text(formats.markdown(blocks, link), encoding="utf-8")
    if junit:
        junit.write_bytes(formats.junit(comparison))
    if as_json:
        print_json({**comparison, "examples": shown})
    else:
        formats.print_blocks(blocks)
    if comparison["passed"] is False:
        sys.exit(GATE_FAILED)
