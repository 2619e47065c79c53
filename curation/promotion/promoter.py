"""Promotes spans into a dataset."""

import secrets
from collections.abc import Hashable
from contextlib import nullcontext
from dataclasses import dataclass

from collector.errors import NotFoundError, UnavailableError
from collector.query.language.parse import all_of, expr
from collector.query.language.tree import Node
from collector.query.select import Query
from collector.store.finder import SpanFinder
from curation.contract.promotions import Promotion, Recipe
from curation.database import Database
from curation.datasets.model import Link, Ref
from curation.datasets.service import Datasets
from curation.promotion.drafting import Drafts, mapped_batches
from curation.promotion.plan import Plan, make_plan
from curation.promotion.report import Counts, Report
from curation.promotion.sampling import draw, spread_sample
from curation.promotion.settings import PromotionSettings
from curation.promotion.targets import Targets, find_targets

PREVIEW_SPANS = 500
_SIGNATURE = ("name", "exception_type", "error_pattern")
_COUNT_BY_OUTCOME = {
    "joined": "duplicate",
    "present": "already_present",
    "deleted": "removed",
    "rejected": "removed",
    "over_limit": "sampled_out",
}


@dataclass(frozen=True)
class Prepared:
    """The slow part of a promotion, which is done before the database is locked."""

    plan: Plan
    targets: Targets
    drafts: Drafts
    counts: Counts
    """Of the spans that are not among the drafts."""
    erasures: int


class Promoter:
    def __init__(self, datasets: Datasets, finder: SpanFinder, settings: PromotionSettings) -> None:
        self.datasets, self.finder, self._settings = datasets, finder, settings
        self._masking_key = _masking_key(datasets.database)
        self._erasures = 0
        datasets.links.complete_stored()

    def promote(self, promotion: Promotion, within: Node | None = None) -> Report:
        """As one version, all or nothing. `within` narrows the match, to a time range for one."""
        project = self.finder.project(promotion.project).name
        plan = self.plan(promotion)
        where = all_of(plan.filter.condition, self._listed_spans(promotion), within)
        group_by: list[Node] = []
        if promotion.sample_by:
            group_by = [self.finder.value(project, promotion.sample_by)]
        elif promotion.sample:
            group_by = [expr(name) for name in _SIGNATURE]
        targets = find_targets(self.finder.store, plan, where, group_by, promotion.examine)
        dataset = self.datasets.find(promotion.dataset)
        prepared = self.prepare(plan, targets, dataset.id if dataset else None, promotion.sample)
        report = self.commit(
            prepared,
            dataset.id if dataset else promotion.dataset,
            promotion.description or f"Promoted from {project}",
            dry_run=promotion.dry_run,
        )
        if targets.matched == promotion.examine:
            report.counts.unexamined = max(0, self.finder.count(project, where) - targets.matched)
            report.counts.matched += report.counts.unexamined
        return report

    def preview(self, promotion: Promotion, within: Node | None = None) -> Report:
        """A dry run that stays quick however many spans match."""
        quick = {"dry_run": True, "examine": promotion.examine or PREVIEW_SPANS}
        return self.promote(promotion.model_copy(update=quick), within)

    def plan(self, recipe: Recipe) -> Plan:
        """Raises `InvalidInputError` for a bad filter, path, pattern or name."""
        return make_plan(recipe, self.finder, self.datasets, self._settings, self._masking_key)

    def prepare(
        self,
        plan: Plan,
        targets: Targets,
        dataset_id: int | None,
        sample: int | None = None,
        rate: float = 1,
    ) -> Prepared:
        span_ids, erasures = targets.span_ids, self._erasures
        counts = Counts(targets.matched)
        counts.no_root = targets.matched - sum(map(targets.matches, span_ids))
        traces = targets.rows["trace_id"].to_pylist()
        links = [Link(*ids, plan.recipe.project) for ids in zip(span_ids, traces, strict=True)]
        places = self.datasets.known_spans(dataset_id, links) if dataset_id else {}
        known = {span_ids[place]: disposition for place, disposition in places.items()}
        # Known spans take part in the draw, so that the same sample again adds nothing.
        passed_over = self._not_sampled(plan, targets, sample) if sample else set()
        if rate < 1:
            passed_over |= {span for span in span_ids if draw(plan.recipe.seed, span) >= rate}
        for span_id in span_ids:
            if span_id in known:
                _count(counts, known[span_id], targets.matches(span_id))
            elif span_id in passed_over:
                counts.sampled_out += targets.matches(span_id)
        wanted = targets.only([span not in known and span not in passed_over for span in span_ids])
        drafts = Drafts(self.finder, plan, wanted)
        drafted = (candidate.link.span_id for candidate in drafts.candidates)
        counts.empty = sum(map(targets.matches, wanted.span_ids)) - sum(
            map(targets.matches, drafted)
        )
        return Prepared(plan, targets, drafts, counts, erasures)

    def commit(
        self,
        prepared: Prepared,
        dataset: Ref,
        description: str,
        max_added: int | None = None,
        dry_run: bool = False,
    ) -> Report:
        """Inside `Database.write` it joins that transaction."""
        plan, drafts = prepared.plan, prepared.drafts
        with nullcontext() if dry_run else self.datasets.database.write():
            if prepared.erasures != self._erasures:
                raise UnavailableError("An erasure ran meanwhile. Nothing was promoted. Try again.")
            admission = self.datasets.add(
                dataset,
                drafts.candidates,
                description=description,
                dedupe=plan.recipe.dedupe,
                max_added=max_added,
                dry_run=dry_run,
            )
        report = Report(prepared.counts, admission.version, truncated=drafts.truncated)
        for candidate, outcome in zip(drafts.candidates, admission.dispositions, strict=True):
            _count(report.counts, outcome, prepared.targets.matches(candidate.link.span_id))
            if outcome == "added":
                report.added.append(candidate)
                report.needs_review += candidate.content.review is not None
                if masked := drafts.masked.get(candidate.content.key):
                    report.masked.update(masked)
        report.warn(plan)
        return report

    def discard_prepared(self) -> None:
        """Call it inside an erasure's transaction: spans that were read earlier may be gone now."""
        self._erasures += 1

    def _listed_spans(self, promotion: Promotion) -> Node | None:
        if promotion.span_ids is None:
            return None
        listed = expr("span_id in ids", ids=promotion.span_ids)
        query = Query(promotion.project, listed, {"span_id": expr("span_id")})
        stored = self.finder.store.select(query)["span_id"].to_pylist()
        if missing := sorted(set(promotion.span_ids).difference(stored)):
            more = f" and {len(missing) - 5:,} more" if len(missing) > 5 else ""
            raise NotFoundError(
                f"The project {promotion.project!r} has no span {', '.join(missing[:5])}{more}. "
                "Nothing was promoted."
            )
        return listed

    def _not_sampled(self, plan: Plan, targets: Targets, size: int) -> set[str]:
        """The draw is among distinct inputs, so repeats neither crowd it nor lose their link."""
        units: dict[str, str] = {}
        groups: dict[str, Hashable] = {}
        for batch in mapped_batches(self.finder, plan, targets):
            for item in batch:
                span_id = item.span.span_id
                units[span_id] = unit = item.input_hash if plan.recipe.dedupe else span_id
                groups.setdefault(unit, targets.groups[span_id])
        chosen = spread_sample(groups, size, plan.recipe.seed)
        return {span_id for span_id, unit in units.items() if unit not in chosen}


def _count(counts: Counts, outcome: str, matches: int) -> None:
    """A root that stands for several matches is added once. The rest are its duplicates."""
    if outcome == "added":
        counts.added += 1
        counts.duplicate += matches - 1
    else:
        name = _COUNT_BY_OUTCOME[outcome]
        setattr(counts, name, getattr(counts, name) + matches)


def _masking_key(database: Database) -> bytes:
    """Placeholders are keyed hashes. Unkeyed, a phone number could be found by trying them all."""
    database.create_tables("CREATE TABLE IF NOT EXISTS masking_key (key BLOB NOT NULL)")
    with database.write() as db:
        db.execute(
            "INSERT INTO masking_key SELECT ? WHERE NOT EXISTS (SELECT 1 FROM masking_key)",
            [secrets.token_bytes(32)],
        )
        return bytes(db.execute("SELECT key FROM masking_key").fetchone()[0])
