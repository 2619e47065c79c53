"""Comparing experiments, and summing one up."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import msgspec
import numpy as np

from collector.errors import InvalidInputError, nearest
from collector.store.finder import SpanFinder
from curation.datasets.content import checked_name, json_text
from curation.datasets.service import Datasets
from curation.experiments.comparison import examples, gate
from curation.experiments.comparison.examples import ExamplePage, ExampleRow, Show
from curation.experiments.comparison.gate import GateRules
from curation.experiments.comparison.groups import grouped
from curation.experiments.comparison.model import (
    CandidateReport,
    Comparison,
    Group,
    LeftOut,
    Setup,
    Totals,
)
from curation.experiments.comparison.scores import (
    Flags,
    Scale,
    Scores,
    ScoreSummary,
    Sheet,
    evaluator_names,
    mean_of,
)
from curation.experiments.comparison.sheets import Sheets, State, state_of
from curation.experiments.comparison.verdicts import Pairing, overall
from curation.experiments.model import Experiment, Meaning, RunDetail, Usage
from curation.experiments.runs import Runs
from curation.experiments.usage import usage_by_trace

MAX_CANDIDATES = 20
NO_GATE = GateRules()


class Comparisons:
    def __init__(self, datasets: Datasets, runs: Runs, finder: SpanFinder) -> None:
        self._datasets, self._runs, self._finder = datasets, runs, finder
        self._sheets = Sheets(datasets)
        self._summaries = functools.lru_cache(maxsize=1000)(self._summarise)

    def meanings(self, dataset_id: int) -> dict[str, Meaning]:
        with self._datasets.database.read() as db:
            rows = db.execute("SELECT * FROM evaluator_meanings WHERE dataset_id = ?", [dataset_id])
            return {
                name: Meaning(bool(lower), tuple(msgspec.json.decode(labels)))
                for _, name, lower, labels in rows
            }

    def mark(self, dataset_id: int, name: str, meaning: Meaning) -> None:
        """Say how to read an evaluator on this dataset. It need not have run yet."""
        _check_meaning(checked_name("evaluator name", name), meaning)
        with self._datasets.database.write() as db:
            self._datasets.get(dataset_id)
            db.execute(
                "REPLACE INTO evaluator_meanings VALUES (?, ?, ?, ?)",
                (dataset_id, name, meaning.lower_is_better, json_text(meaning.pass_labels)),
            )

    def scores(self, experiment: Experiment) -> dict[str, ScoreSummary]:
        """By evaluator. Over a page of experiments, these are a dataset's scores over time."""
        meanings = tuple(self.meanings(experiment.dataset_id).items())
        return self._summaries(state_of(experiment), meanings)

    def compare(
        self, setup: Setup, alpha: float = 0.05, by: str | None = None, rules: GateRules = NO_GATE
    ) -> Comparison:
        if not 0.001 <= alpha <= 0.5:
            raise InvalidInputError("Alpha must be from 0.001 to 0.5.")
        pairings = self._pairings(setup)
        known = {name for pairing in pairings for name in pairing.evaluators}
        _check_known([*rules.min_scores, *rules.max_scores], known)
        tests = sum(pairing.tests for pairing in pairings)
        memberships = [
            self._groups(*pair, by) for pair in zip(setup.candidates, pairings, strict=True)
        ]
        group_tests = sum(p.tests * len(m) for p, m in zip(pairings, memberships, strict=True))
        sheets = [sheet for pairing in pairings for sheet in (pairing.baseline, pairing.candidate)]
        usage = usage_by_trace(self._finder, itertools.chain(*(s.trace_ids for s in sheets)))
        reports = []
        for candidate, pairing, groups in zip(setup.candidates, pairings, memberships, strict=True):
            results = pairing.results(alpha, tests)
            fetch = functools.partial(self._runs.examples, candidate.id)
            flaky_count, flaky = examples.flaky_examples(pairing, fetch)
            sides = {"baseline": pairing.baseline, "candidate": pairing.candidate}
            reports.append(
                CandidateReport(
                    experiment=candidate,
                    verdict=overall(results),
                    compared=len(pairing.example_ids),
                    left_out=_left_out(pairing),
                    evaluators=results,
                    groups=[
                        Group(name, int(within.sum()), pairing.results(alpha, group_tests, within))
                        for name, within in groups.items()
                    ],
                    totals={side: _totals(sheet, usage) for side, sheet in sides.items()},
                    flaky_count=flaky_count,
                    flaky=flaky,
                    checks=gate.checks(rules, pairing, results),
                )
            )
        checks = [check.passed for report in reports for check in report.checks]
        return Comparison(
            setup.baseline, reports, alpha, tests, by, all(checks) if checks else None
        )

    def examples(
        self, setup: Setup, show: Show = "all", offset: int = 0, limit: int = 50
    ) -> ExamplePage:
        """Worst regressions first. Outputs are read and diffed only for this page."""
        pairings = self._pairings(setup)
        ranked = examples.ranked(pairings[0].whole_baseline.example_ids, pairings, show)
        ids = ranked[offset : offset + limit].tolist()
        compared = dict.fromkeys(e.id for e in (setup.baseline, *setup.candidates))
        runs = [run for id_ in compared for run in self._runs.of_examples(id_, ids)]
        details: dict[tuple[int, int], list[RunDetail]] = defaultdict(list)
        for detail in self._runs.details(runs):
            details[detail.run.experiment_id, detail.run.example_id].append(detail)
        stored = self._runs.examples(setup.baseline.id, ids)
        rows = []
        for id_ in filter(stored.__contains__, ids):
            baseline = details[setup.baseline.id, id_]
            outcomes = [
                examples.outcome(candidate.id, pairing, id_, baseline, details[candidate.id, id_])
                for candidate, pairing in zip(setup.candidates, pairings, strict=True)
            ]
            rows.append(ExampleRow(stored[id_], baseline, outcomes))
        return ExamplePage(rows, len(ranked))

    def _summarise(
        self, state: State, meanings: tuple[tuple[str, Meaning], ...]
    ) -> dict[str, ScoreSummary]:
        sheet, marked = self._sheets.at(state), dict(meanings)
        return {
            name: Scores(sheet, Scale.of(name, marked.get(name, Meaning()), [sheet])).summary()
            for name in evaluator_names([sheet])
        }

    def _pairings(self, setup: Setup) -> list[Pairing]:
        if not 1 <= len(setup.candidates) <= MAX_CANDIDATES:
            raise InvalidInputError(f"Compare from 1 to {MAX_CANDIDATES} candidates.")
        for candidate in setup.candidates:
            if candidate.dataset_id != setup.baseline.dataset_id:
                raise InvalidInputError(
                    f"{setup.baseline.name!r} and {candidate.name!r} ran on different datasets."
                )
        baseline, *sheets = (
            self._sheets.at(state_of(e)) for e in (setup.baseline, *setup.candidates)
        )
        meanings = self._meanings(setup, [baseline, *sheets])
        pairings = []
        for candidate, sheet in zip(setup.candidates, sheets, strict=True):
            ids = np.intersect1d(baseline.example_ids, sheet.example_ids, assume_unique=True)
            if candidate.version_id != setup.baseline.version_id:
                versions = (
                    self._datasets.version_by_id(e.version_id) for e in (setup.baseline, candidate)
                )
                ids = ids[np.isin(ids, list(self._datasets.examples.same_in_both(*versions)))]
            pairings.append(Pairing(baseline, sheet, ids, meanings, frozenset(setup.ignore)))
        return pairings

    def _meanings(self, setup: Setup, sheets: Sequence[Sheet]) -> dict[str, Meaning]:
        _check_known([*setup.lower_is_better, *setup.pass_labels], evaluator_names(sheets))
        meanings = defaultdict(Meaning, self.meanings(setup.baseline.dataset_id))
        for name in setup.lower_is_better:
            meanings[name] = replace(meanings[name], lower_is_better=True)
        for name, labels in setup.pass_labels.items():
            meanings[name] = replace(meanings[name], pass_labels=tuple(labels))
        for name, meaning in meanings.items():
            _check_meaning(name, meaning)
        return meanings

    def _groups(
        self, candidate: Experiment, pairing: Pairing, by: str | None
    ) -> dict[str | None, Flags]:
        if by is None:
            return {}
        version = self._datasets.version_by_id(candidate.version_id)
        compared = set(pairing.example_ids.tolist())
        stored = itertools.chain.from_iterable(self._datasets.examples.stream(version))
        groups = grouped((example for example in stored if example.id in compared), by)
        return {name: np.isin(pairing.example_ids, ids) for name, ids in groups.items()}


def _check_known(names: Iterable[str], known: Iterable[str]) -> None:
    for name in sorted(set(names).difference(known)):
        hint = f" Did you mean {match!r}?" if (match := nearest(name, known)) else ""
        raise InvalidInputError(f"The comparison has no evaluator {name!r}.{hint}")


def _check_meaning(name: str, meaning: Meaning) -> None:
    if meaning.lower_is_better and meaning.pass_labels:
        raise InvalidInputError(f"{name!r} cannot both have pass labels and be lower-is-better.")


def _left_out(pairing: Pairing) -> LeftOut:
    old, new = pairing.whole_baseline.example_ids, pairing.whole_candidate.example_ids
    in_both = int(np.isin(old, new).sum())
    return LeftOut(in_both - len(pairing.example_ids), len(old) - in_both, len(new) - in_both)


def _totals(sheet: Sheet, usage: Mapping[str | None, Usage]) -> Totals:
    used = [usage[trace_id] for trace_id in usage.keys() & set(sheet.trace_ids)]
    tokens = [trace.total_tokens for trace in used if trace.total_tokens is not None]
    costs = [trace.cost for trace in used if trace.cost is not None]
    return Totals(
        runs=len(sheet.places),
        crashed=int(sheet.crashed.sum()),
        missing=sheet.missing_runs,
        median_latency_ms=float(np.median(sheet.latencies_ms)) if len(sheet.places) else None,
        mean_latency_ms=mean_of(sheet.latencies_ms),
        total_tokens=sum(tokens) if tokens else None,
        cost=math.fsum(costs) if costs else None,
    )
