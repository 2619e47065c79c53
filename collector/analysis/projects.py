"""Lists projects."""

import re

from collector.store.finder import SpanFinder
from collector.store.interface import Project

_EXPERIMENT_PROJECT = re.compile("Experiment-[0-9a-f]{24}")


def is_of_experiment(project: Project) -> bool:
    """Whether it was made to hold the traces of one experiment's runs."""
    return bool(_EXPERIMENT_PROJECT.fullmatch(project.name))


def list_projects(finder: SpanFinder, name_contains: str, of_experiments: bool) -> list[Project]:
    return [
        project
        for project in finder.projects()
        if name_contains.casefold() in project.name.casefold()
        if of_experiments or not is_of_experiment(project)
    ]
