"""The docs and the sample configuration keep up with the product."""

import inspect
import re
import shlex
from typing import get_args, get_origin

import click
import pytest
from pydantic import BaseModel

from scripts.reference import PAGE as REFERENCE
from scripts.reference import commands, reference
from spanmill.cli.main import COMMANDS, main
from spanmill.server.settings import Settings, load_settings
from tests.support.server import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SAMPLE = (ROOT / "config" / "spanmill.toml").read_text()


def setting_names(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield name
            # The options of a declared rule, alert or the like are those of its command.
            if get_origin(field.annotation) is not list:
                yield from setting_names(field.annotation)
    for argument in get_args(annotation):
        yield from setting_names(argument)


def test_the_sample_configuration_has_every_setting():
    listed = set(re.findall(r"\w+", " ".join(re.findall(r"(?m)^(?:# )?(\[.*\]|\w+ =)", SAMPLE))))
    assert set(setting_names(Settings)) - listed == set()


def test_the_sample_configuration_loads_and_shows_the_true_defaults(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = tmp_path / "spanmill.toml"
    config.write_text(re.sub(r"(?m)^# (\w+ = (?!.*# example))", r"\1", SAMPLE))
    assert load_settings(config).model_dump() == Settings().model_dump()

    for name in ("cert.pem", "key.pem"):
        (tmp_path / name).touch()
    config.write_text(re.sub(r"(?m)^# ", "", SAMPLE))
    assert load_settings(config).promotion.rules[0].name == "failed-runs"


def test_the_reference_is_up_to_date():
    assert REFERENCE.read_text() == reference(), "Run: python scripts/reference.py"


def test_every_command_is_explained_beyond_the_reference():
    text = "".join(page.read_text() for page in PAGES if page != REFERENCE)
    assert [name for name in COMMANDS if f"spanmill {name}" not in text] == []


def test_no_page_help_text_or_demo_names_a_model_that_its_sdk_calls_deprecated():
    from anthropic.resources.messages.messages import DEPRECATED_MODELS
    from openai.types.shared import chat_model

    notice = inspect.getsource(chat_model).partition("Deprecated values:")[2]
    deprecated = {*re.findall(r'"([\w.-]+)"', notice), *DEPRECATED_MODELS}
    assert "gpt-4o-mini" in deprecated
    texts = [SAMPLE, *(path.read_text() for path in (*PAGES, *ROOT.glob("spanmill/**/*.py")))]
    assert deprecated.isdisjoint(re.findall(r"\w[\w.-]*\w", " ".join(texts)))


def unknown_words(text):
    """The subcommands and flags of each `spanmill ...` in the text that do not exist."""
    known = dict(commands(main, "spanmill"))
    for line in re.findall(r"(?m)(?:^ *|\$ |`|[|&] )spanmill ([^`\n]+)", text.replace("\\\n", "")):
        path, words = "spanmill", shlex.shlex(line, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        for word in words:
            command = known[path]
            if word[:1] in tuple("|;&<>("):
                break
            if re.match("--?[a-z]", word):
                flags = {flag for p in command.params for flag in (*p.opts, *p.secondary_opts)}
                if word.partition("=")[0] not in {*flags, "--help"}:
                    yield f"{path} {word}"
            elif isinstance(command, click.Group) and word.islower():
                if f"{path} {word}" not in known:
                    yield f"{path} {word}"
                    break
                path += f" {word}"


def test_a_wrong_subcommand_or_flag_is_noticed():
    text = "`spanmill keys make`\n$ spanmill keys create a \\\n --scope read --role x | jq -r .key"
    assert list(unknown_words(text)) == ["spanmill keys make", "spanmill keys create --role"]


@pytest.mark.parametrize("page", [p for p in PAGES if p != REFERENCE], ids=lambda page: page.name)
def test_the_commands_in_a_page_exist(page):
    assert list(unknown_words(page.read_text())) == []


def test_the_examples_in_help_texts_exist():
    texts = "\n".join(command.help or "" for _, command in commands(main, "spanmill"))
    assert list(unknown_words(texts)) == []


def test_the_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()
    ] == []


def without_code_blocks(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors(page):
    """The ids that GitHub gives to a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", without_code_blocks(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def broken_links(page):
    prose = re.sub(r"`[^`\n]*`", "", without_code_blocks(page))
    for link in re.findall(r"\]\((?!https?:)([^)]+)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "## An agent's `steps`\n```sh\n# comment\n```\n"
        "[1](#an-agents-steps) [2](a.md#an-agents-steps) [3](b.md) [4](#comment) [5](a.md#steps)"
    )
    assert list(broken_links(page)) == ["b.md", "#comment", "a.md#steps"]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


@pytest.mark.parametrize("page", [p for p in PAGES if p != REFERENCE], ids=lambda page: page.name)
def test_a_page_opens_with_a_sentence_and_has_an_example_before_any_table_or_section(page):
    opening = re.split(r"(?m)^(?:## |\|)", page.read_text())[0]
    assert re.match(r"# .*\n\n[A-Z`]", opening)
    assert re.search(r"(?m)^(```|1\. )", opening)
