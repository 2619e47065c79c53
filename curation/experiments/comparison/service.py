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
from curation.contract.comparisons import (
    DEFAULT_ALPHA,
    MAX_CANDIDATES,
    CandidateFindings,
    ComparisonOptions,
    ComparisonSummary,
    GroupResult,
    LeftOut,
    RunTotals,
    Show,
)
from curation.contract.experiments import RunUsage, ScoreSummary
from curation.datasets.content import checked_name, json_text
from curation.datasets.model import Version
from curation.datasets.service import Datasets
from curation.experiments.comparison import examples, gate
from curation.experiments.comparison.groups import grouped
from curation.experiments.comparison.loading import CacheKey, RunTables, cache_key
from curation.experiments.comparison.model import (
    CandidateResult,
    ComparisonResult,
    ComparisonSetup,
    ExampleRow,
)
from curation.experiments.comparison.scores import (
    Flags,
    RunTable,
    Scale,
    Scores,
    evaluator_names,
    mean_of,
    scales_of,
)
from curation.experiments.comparison.verdicts import Pairing, overall, own_scores
from curation.experiments.model import EvaluatedRun, Meaning, StoredExperiment
from curation.experiments.runs import RunStore
from curation.experiments.usage import usage_by_trace

_BLANK_OUTPUTS = ("{}", '{"messages":[]}')


class Comparisons:
    def __init__(self, datasets: Datasets, runs: RunStore, finder: SpanFinder) -> None:
        self._datasets, self._runs, self._finder = datasets, runs, finder
        self._tables = RunTables(datasets)
        self._summaries = functools.lru_cache(maxsize=1000)(self._summarise)
        self._rescored = functools.lru_cache(maxsize=1000)(
            lambda key, scale: Scores(self._tables.get(key), scale).summary()
        )
        self._unlabelled = functools.lru_cache(maxsize=16)(self._without_expected_output)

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

    def scores(self, experiment: StoredExperiment) -> dict[str, ScoreSummary]:
        """By evaluator."""
        return self.scores_side_by_side([experiment])[0]

    def scores_side_by_side(
        self, experiments: Sequence[StoredExperiment]
    ) -> list[dict[str, ScoreSummary]]:
        """Of experiments on one dataset. A crash scores alike in all, as in a comparison."""
        meanings = tuple(self.meanings(experiments[0].dataset_id).items()) if experiments else ()
        alone = [self._summaries(cache_key(experiment), meanings) for experiment in experiments]
        extremes: dict[str, tuple[float, ...]] = defaultdict(tuple)
        for scale, _ in itertools.chain(*alone):
            extremes[scale.name] += scale.extremes
        listed = []
        for experiment, own in zip(experiments, alone, strict=True):
            listed.append(summaries := dict[str, ScoreSummary]())
            for scale, summary in own:
                shared = replace(scale, extremes=extremes[scale.name])
                if summary["crashed"] and shared.worst != scale.worst:
                    summary = self._rescored(cache_key(experiment), shared)
                summaries[scale.name] = summary
        return listed

    def compare(self, setup: ComparisonSetup, options: ComparisonOptions) -> ComparisonResult:
        alpha, by = options.get("alpha", DEFAULT_ALPHA), options.get("by")
        if not 0.001 <= alpha <= 0.5:
            raise InvalidInputError("Alpha must be from 0.001 to 0.5.")
        pairings, scales = self._pairings(setup)
        _check_known([*options.get("min_scores", ()), *options.get("max_scores", ())], scales)
        tests = sum(pairing.tests for pairing in pairings)
        memberships = [
            self._groups(*pair, by) for pair in zip(setup.candidates, pairings, strict=True)
        ]
        group_tests = sum(p.tests * len(m) for p, m in zip(pairings, memberships, strict=True))
        tables = [table for pairing in pairings for table in (pairing.baseline, pairing.candidate)]
        usage = usage_by_trace(self._finder, itertools.chain(*(t.trace_ids for t in tables)))
        unlabelled = self._unlabelled(self._datasets.version_by_id(setup.baseline.version_id))
        reports = []
        for candidate, pairing, groups in zip(setup.candidates, pairings, memberships, strict=True):
            results, ran = pairing.results(alpha, tests), pairing.ran_in_both
            fetch = functools.partial(self._runs.examples, candidate.id)
            flaky_count, flaky = examples.flaky_examples(pairing, fetch)
            findings = CandidateFindings(
                verdict=overall(results),
                compared=int(ran.sum()),
                not_run=int((~ran).sum()),
                without_expected_output=int(np.isin(pairing.example_ids[ran], unlabelled).sum()),
                left_out=_left_out(pairing),
                evaluators=results,
                groups=[
                    GroupResult(
                        name=name,
                        examples=int((within & ran).sum()),
                        evaluators=pairing.results(alpha, group_tests, within),
                    )
                    for name, within in groups.items()
                ],
                totals={
                    "baseline": _totals(pairing.baseline, ran, usage),
                    "candidate": _totals(pairing.candidate, ran, usage),
                },
                flaky_count=flaky_count,
                checks=gate.checks(options, pairing, results),
            )
            reports.append(CandidateResult(candidate, findings, flaky))
        checks = [check["passed"] for report in reports for check in report.findings["checks"]]
        is_partial = any(s.is_partial for pairing in pairings for s in pairing.evaluators.values())
        summary = ComparisonSummary(
            alpha=alpha,
            tests=tests,
            by=by,
            passed=all(checks) if checks else None,
            scores=own_scores(pairings, scales),
            means_apart=is_partial and len(pairings) > 1,
        )
        return ComparisonResult(summary, reports)

    def examples(
        self, setup: ComparisonSetup, show: Show = "all", offset: int = 0, limit: int = 50
    ) -> tuple[list[ExampleRow], int]:
        """A page of examples, worst regressions first, and how many there are in all."""
        pairings, scales = self._pairings(setup)
        whole = pairings[0].whole_baseline
        ranked = examples.ranked(whole.example_ids, pairings, show)
        ids = ranked[offset : offset + limit].tolist()
        compared = dict.fromkeys(e.id for e in (setup.baseline, *setup.candidates))
        runs = [run for id_ in compared for run in self._runs.of_examples(id_, ids)]
        details: dict[tuple[int, int], list[EvaluatedRun]] = defaultdict(list)
        for detail in self._runs.details(runs):
            details[detail.run.experiment_id, detail.run.example_id].append(detail)
        stored = self._runs.examples(setup.baseline.id, ids)
        baseline_scores = {name: Scores(whole, scale) for name, scale in scales.items()}
        rows = []
        for id_ in filter(stored.__contains__, ids):
            place = int(np.searchsorted(whole.example_ids, id_))
            baseline = examples.baseline_runs(
                baseline_scores, place, details[setup.baseline.id, id_], show
            )
            candidates = [
                examples.candidate_runs(pairing, id_, details[candidate.id, id_], show, baseline)
                for candidate, pairing in zip(setup.candidates, pairings, strict=True)
            ]
            rows.append(ExampleRow(stored[id_], baseline, candidates))
        return rows, len(ranked)

    def _summarise(
        self, key: CacheKey, meanings: tuple[tuple[str, Meaning], ...]
    ) -> list[tuple[Scale, ScoreSummary]]:
        table = self._tables.get(key)
        scales = scales_of([table], dict(meanings)).values()
        return [(scale, Scores(table, scale).summary()) for scale in scales]

    def _without_expected_output(self, version: Version) -> list[int]:
        return [
            example.id
            for chunk in self._datasets.examples.stream(version)
            for example in chunk
            if example.review == "needs_review" or example.output_json in _BLANK_OUTPUTS
        ]

    def _pairings(self, setup: ComparisonSetup) -> tuple[list[Pairing], dict[str, Scale]]:
        if not 1 <= len(setup.candidates) <= MAX_CANDIDATES:
            raise InvalidInputError(f"Compare from 1 to {MAX_CANDIDATES} candidates.")
        for candidate in setup.candidates:
            if candidate.dataset_id != setup.baseline.dataset_id:
                raise InvalidInputError(
                    f"{setup.baseline.name!r} and {candidate.name!r} ran on different datasets."
                )
        baseline, *others = tables = [
            self._tables.get(cache_key(e)) for e in (setup.baseline, *setup.candidates)
        ]
        scales = scales_of(tables, self._meanings(setup, tables))
        for name in setup.options.get("ignore", ()):
            scales.pop(name, None)
        pairings = []
        for candidate, table in zip(setup.candidates, others, strict=True):
            ids = np.intersect1d(baseline.example_ids, table.example_ids, assume_unique=True)
            if candidate.version_id != setup.baseline.version_id:
                versions = (
                    self._datasets.version_by_id(e.version_id) for e in (setup.baseline, candidate)
                )
                ids = ids[np.isin(ids, list(self._datasets.examples.same_in_both(*versions)))]
            pairings.append(Pairing(baseline, table, ids, scales))
        return pairings, scales

    def _meanings(self, setup: ComparisonSetup, tables: Sequence[RunTable]) -> dict[str, Meaning]:
        lower_is_better = setup.options.get("lower_is_better", ())
        pass_labels = setup.options.get("pass_labels", {})
        _check_known([*lower_is_better, *pass_labels], evaluator_names(tables))
        meanings = defaultdict(Meaning, self.meanings(setup.baseline.dataset_id))
        for name in lower_is_better:
            meanings[name] = replace(meanings[name], lower_is_better=True)
        for name, labels in pass_labels.items():
            meanings[name] = replace(meanings[name], pass_labels=tuple(labels))
        for name, meaning in meanings.items():
            _check_meaning(name, meaning)
        return meanings

    def _groups(
        self, candidate: StoredExperiment, pairing: Pairing, by: str | None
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
    return LeftOut(
        changed=in_both - len(pairing.example_ids),
        only_in_baseline=len(old) - in_both,
        only_in_candidate=len(new) - in_both,
    )


def _totals(table: RunTable, compared: Flags, usage: Mapping[str | None, RunUsage]) -> RunTotals:
    counted = compared[table.example_index]
    latencies = table.latencies_ms[counted]
    used = [usage[trace_id] for trace_id in usage.keys() & set(table.trace_ids[counted])]
    tokens = [count for trace in used if (count := trace["total_tokens"]) is not None]
    costs = [cost for trace in used if (cost := trace["cost"]) is not None]
    return RunTotals(
        runs=len(table.example_index),
        crashed=int(table.crashed.sum()),
        missing=table.missing_runs,
        median_latency_ms=float(np.median(latencies)) if len(latencies) else None,
        mean_latency_ms=mean_of(latencies),
        total_tokens=sum(tokens) if tokens else None,
        cost=math.fsum(costs) if costs else None,
    )
