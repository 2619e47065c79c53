"""Upgrades the curation file from data format 1. Each module here changes one area's tables."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from curation.format_2.chat_inputs import rehash_chat_inputs
from curation.format_2.dataset_tables import upgrade_datasets
from curation.format_2.promoted_examples import upgrade_promoted_examples
from curation.format_2.prompts_and_runs import upgrade_prompts_and_runs
from curation.format_2.rule_cursors import upgrade_rule_cursors

_STEPS: tuple[Callable[[sqlite3.Connection], None], ...] = (
    upgrade_rule_cursors,
    upgrade_promoted_examples,
    rehash_chat_inputs,
    upgrade_prompts_and_runs,
    upgrade_datasets,  # Keep it last: the steps before it read examples as plain text.
)


def upgrade_curation(path: Path) -> None:
    """Works on a copy, so a step need not be atomic. The services create tables that are new."""
    with closing(sqlite3.connect(path)) as db:
        db.row_factory = sqlite3.Row
        for step in _STEPS:
            step(db)
            db.commit()
