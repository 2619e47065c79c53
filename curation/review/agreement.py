"""Measures how well reviewers agree."""

from collections import Counter
from collections.abc import Iterable, Sequence

from curation.contract.review import AgreementFigures, ReviewerPair
from curation.review.entries import Opinion

_Decisions = list[tuple[str, str]]
"""What two reviewers decided, for each example that both saw."""


def agreement_of(pairs: Iterable[Sequence[Opinion]]) -> tuple[AgreementFigures, list[ReviewerPair]]:
    """The figures for everyone together, and for each two reviewers.

    They compare decisions alone, since two people hardly ever word a correction in the same way.
    """
    by_reviewers: dict[tuple[str, str], _Decisions] = {}
    for first, second in pairs:
        decisions = by_reviewers.setdefault((first.reviewer, second.reviewer), [])
        decisions.append((first.decision.kind, second.decision.kind))
    return _figures(list(by_reviewers.values())), [
        {"reviewers": list(names), **_figures([decisions])}
        for names, decisions in sorted(by_reviewers.items())
    ]


def _figures(tables: Sequence[_Decisions]) -> AgreementFigures:
    """Cohen's kappa. Over several pairs of reviewers, each brings its own chance agreement."""
    total = sum(map(len, tables))
    agreed = sum(first == second for table in tables for first, second in table)
    by_chance = sum(map(_agreed_by_chance, tables))
    return {
        "compared": total,
        "agreed": agreed,
        "agreement": agreed / total if total else None,
        "kappa": (agreed - by_chance) / (total - by_chance) if total > by_chance else None,
    }


def _agreed_by_chance(table: _Decisions) -> float:
    first, second = (Counter(side) for side in zip(*table, strict=True))
    return sum(count * second[kind] for kind, count in first.items()) / len(table)
