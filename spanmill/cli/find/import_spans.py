"""`spanmill import`."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from spanmill.cli.output import counted, note, print_json, progress_bar, say
from spanmill.cli.remote import BAD_INPUT, remote
from spanmill.client import Client, RequestError
from spanmill.client.otlp_import import Imported, add_to
from spanmill.transfer.files import import_file

_STDIN = Path("-")
_SUFFIXES = {".pb", ".binpb", ".json", ".jsonl", ".ndjson", ".parquet", ".gz"}


@click.command("import")
@click.argument(
    "paths", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True, path_type=Path)
)
@click.option("--project", "-p", help="Where the spans go. [default: the project that each names]")
@remote
def import_spans(
    client: Client, as_json: bool, paths: tuple[Path, ...], project: str | None
) -> None:
    """Load OTLP files and the downloads of Jaeger, Tempo, Langfuse and Phoenix, or folders of them.

    Importing a span again adds no duplicate. If any file or span is refused, the rest is still
    loaded and the exit code is 2.

    \b
    Example:
      spanmill import traces.jsonl.gz --project support
    """
    files = [file for path in paths for file in _files(path)]
    total, errors = Imported(spans=0, rejected=0, reasons=[], skipped=0), []
    for result in _load(client, files, project):
        if isinstance(result, str):
            errors.append(result)
        else:
            add_to(total, result)
    loaded = len(files) - len(errors)
    if as_json:
        print_json({**total, "files": loaded, "errors": errors})
    elif loaded:
        spans, sources = counted(total["spans"], "span"), counted(loaded, "file")
        say(f"Imported {spans} from {sources}{f' into {project}' if project else ''}.")
    if total["skipped"]:
        note(f"Skipped {counted(total['skipped'], 'JSON document')} without spans.")
    for problem in total["reasons"] + errors:
        note(f"Error: {problem}")
    if errors or total["reasons"]:
        sys.exit(BAD_INPUT)


def _files(path: Path) -> list[Path]:
    if path == _STDIN or not path.is_dir():
        return [path]
    found = sorted(f for f in path.rglob("*") if f.suffix.lower() in _SUFFIXES and f.is_file())
    if not found:
        raise click.UsageError(f"{path} has no file that ends in {', '.join(sorted(_SUFFIXES))}.")
    return found


def _load(client: Client, files: list[Path], project: str | None) -> Iterator[Imported | str]:
    """The result of each file, or why it was refused."""
    sizes = [1 if file == _STDIN else max(1, file.stat().st_size) for file in files]
    before, total = 0, sum(sizes)
    with progress_bar(as_share=True) as show:
        for file, size in zip(files, sizes, strict=True):

            def advance(share: float, before: int = before, size: int = size) -> None:
                show(before + share * size, total)

            try:
                result = import_file(
                    client, sys.stdin.buffer if file == _STDIN else file, project, advance
                )
            except RequestError as error:
                if error.status != 400:
                    raise
                yield str(error)
            else:
                result["reasons"] = [f"{file}: {reason}" for reason in result["reasons"]]
                yield result
            before += size
