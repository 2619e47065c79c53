"""The docs and the sample configuration keep up with the product."""

import re
from typing import get_args

import pytest
from pydantic import BaseModel

from spanmill.cli.main import COMMANDS
from spanmill.server.settings import Settings, load_settings
from tests.support.server import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SAMPLE = (ROOT / "config" / "spanmill.toml").read_text()


def setting_names(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield name
            # A rule's options are those of a promotion, which docs/rules.md lists.
            yield from () if name == "rules" else setting_names(field.annotation)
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


def test_every_command_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    assert [name for name in COMMANDS if f"spanmill {name}" not in text] == []


def test_the_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
