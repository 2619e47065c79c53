"""Promotes spans into a dataset: finds them, drafts their examples, and saves one version."""

import secrets
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from contextvars import copy_context
from dataclasses import dataclass
from itertools import chain

from msgspec.structs import replace

from collector.errors import NotFoundError, UnavailableError
from collector.query.language.parse import all_of, expr
from collector.query.language.tree import Node
from collector.query.select import Query
from collector.store.finder import SpanFinder
from collector.store.interface import SpanStore
from curation.contract.promotions import DatasetRecipe, Promotion
from curation.database import Database
from curation.datasets.admission import Disposition
from curation.datasets.model import Ref
from curation.datasets.service import Datasets
from curation.promotion.coverage import draw_sample
from curation.promotion.drafting import Drafts, draft_examples
from curation.promotion.pins import TracePins
from curation.promotion.plan import Plan, make_plan
from curation.promotion.report import PromotionReport
from curation.promotion.sampling import draw
from curation.promotion.settings import PromotionSettings
from curation.promotion.spool import Spool
from curation.promotion.targets import PromotionTarget, Targets, find_targets, note_findings
from curation.promotion.units import unit_batches
from curation.topics.service import Topics

_PREVIEW_SPANS, _PREVIEW_SPANS_OF_SAMPLE = 500, 5000
_SIGNAL_SECONDS = 45
_LARGE_BYTES = 24 * 2**20


@dataclass(frozen=True)
class Prepared:
    """The result of a promotion's slow work, which is done before the database is locked."""

    plan: Plan
    drafts: Drafts
    report: PromotionReport
    """It counts the spans that are not among the drafts."""
    erasures: int


class Promoter:
    def __init__(
        self,
        datasets: Datasets,
        store: SpanStore,
        finder: SpanFinder,
        topics: Topics,
        settings: PromotionSettings,
    ) -> None:
        self.datasets, self.finder, self._settings = datasets, finder, settings
        self.store, self._topics = store, topics
        self.pins = TracePins()
        self._masking_key = _masking_key(datasets.database)
        self._erasures = 0
        # Reading spans takes a few hundred megabytes, so large promotions take turns. They do so
        # on one thread, since the allocator keeps what a thread has freed for that same thread.
        self._large_promotions = ThreadPoolExecutor(1, "large-promotions")
        datasets.links.complete_stored()

    def promote(self, promotion: Promotion, author: str | None = None) -> PromotionReport:
        """As one version, all or nothing."""
        project = self.finder.project(promotion.project).name
        plan, erasures = self.plan(promotion), self._erasures
        patience = _SIGNAL_SECONDS if promotion.examine is None else 2
        warnings = self.finder.catch_up(project, patience)
        where = all_of(plan.filter.condition, self._listed_spans(promotion))
        sample_by = promotion.sample_by
        group_by = self.finder.value(project, sample_by, warnings) if sample_by else None
        targets = find_targets(self.store, plan, where, group_by, promotion.examine)

        def run() -> PromotionReport:
            with closing(Spool(self.datasets.database.path)) as spool:
                dataset = self.datasets.find(promotion.dataset)
                dataset_id = dataset.id if dataset else None
                prepared = self._prepare(plan, targets, dataset_id, erasures, spool, promotion)
                report = self.commit(
                    prepared,
                    dataset_id or promotion.dataset,
                    promotion.description or f"Promoted from {project}",
                    # With nothing to add, a dry run counts the same and makes no empty dataset.
                    dry_run=promotion.dry_run or not prepared.drafts.candidates,
                    author=author,
                )
                shown = report.admission.added[: promotion.preview]
                report.admission.added = [replace(c, content=c.content.whole()) for c in shown]
                return report

        with self.pins.holding(targets.trace_ids):
            if promotion.examine is None and targets.size > _LARGE_BYTES:
                report = self._large_promotions.submit(copy_context().run, run).result()
            else:
                report = run()
        if targets.matched == promotion.examine:
            unexamined = max(0, self.finder.count(project, where) - targets.matched)
            report.counts["unexamined"] = unexamined
            report.counts["matched"] += unexamined
        report.warnings += warnings
        return report

    def preview(self, promotion: Promotion) -> PromotionReport:
        """A dry run that stays quick however many spans match."""
        most = _PREVIEW_SPANS_OF_SAMPLE if promotion.sample else _PREVIEW_SPANS
        quick = {"dry_run": True, "examine": promotion.examine or most}
        return self.promote(promotion.model_copy(update=quick))

    def plan(self, recipe: DatasetRecipe) -> Plan:
        """Raises `InvalidInputError` for a bad filter, path, pattern or name."""
        return make_plan(recipe, self.finder, self.datasets, self._settings, self._masking_key)

    @contextmanager
    def preparing(
        self, plan: Plan, where: Node | None, dataset_id: int, rate: float = 1
    ) -> Iterator[Prepared]:
        """For a rule, which calls `commit` inside this block and inside its own transaction."""
        erasures = self._erasures
        targets = find_targets(self.store, plan, where)
        spool = Spool(self.datasets.database.path)
        with self.pins.holding(targets.trace_ids), closing(spool):
            yield self._prepare(plan, targets, dataset_id, erasures, spool, rate=rate)

    def commit(
        self,
        prepared: Prepared,
        dataset: Ref,
        description: str,
        max_added: int | None = None,
        dry_run: bool = False,
        author: str | None = None,
    ) -> PromotionReport:
        """Inside `Database.write` it joins that transaction."""
        plan, drafts, report = prepared.plan, prepared.drafts, prepared.report
        with nullcontext() if dry_run else self.datasets.database.write():
            if prepared.erasures != self._erasures:
                raise UnavailableError("An erasure ran meanwhile. Nothing was promoted. Try again.")
            report.admission = self.datasets.add(
                dataset,
                drafts.candidates,
                description=description,
                dedupe=plan.dedupe,
                max_added=max_added,
                dry_run=dry_run,
                author=author,
            )
        for place, disposition in enumerate(report.admission.dispositions):
            report.count(disposition, drafts.matches[place])
            if disposition == "added" and place in drafts.masked:
                report.masked.update(drafts.masked[place])
        report.needs_review = sum(
            added.content.review == "needs_review" for added in report.admission.added
        )
        report.warn(plan)
        return report

    def discard_prepared(self) -> None:
        """Call it inside an erasure's transaction: spans that were read earlier may be gone now."""
        self._erasures += 1

    def _prepare(
        self,
        plan: Plan,
        targets: Targets,
        dataset_id: int | None,
        erasures: int,
        spool: Spool,
        promotion: Promotion | None = None,
        rate: float = 1,
    ) -> Prepared:
        report, items = PromotionReport(), targets.items
        note_findings(self.store, plan, targets)
        passed_over: set[int] = set()
        if promotion and promotion.sample:
            # Known spans take part in the draw, so that the same sample again adds nothing.
            mapped = chain.from_iterable(unit_batches(self.finder, plan, items))
            sample = draw_sample(plan, promotion, mapped, self._topics)
            passed_over, report.groups = sample.passed_over, sample.groups
        elif rate < 1:
            seed = plan.recipe.seed
            passed_over = {t.step.arrival for t in items if draw(seed, t.first.span_id) >= rate}
        known = self._known(plan, dataset_id, items) if dataset_id else {}
        wanted = []
        for place, target in enumerate(items):
            if disposition := known.get(place):
                report.count(disposition, target.matches)
            elif place not in known and target.step.arrival in passed_over:
                report.count("over_limit", target.matches)
            else:
                wanted.append(target)
        drafts = draft_examples(plan, unit_batches(self.finder, plan, wanted), spool)
        counts, report.truncated = report.counts, drafts.truncated
        counts["empty"] = drafts.empty
        if alone := sum(bool(target.turns) and not target.session_id for target in wanted):
            report.warnings.append(
                f"{alone:,} of the traces have no session.id. Each is a conversation of one turn."
            )
        counts["no_root"] = targets.matched - sum(target.matches for target in items)
        # Spans that were deleted after they had matched are not counted.
        counts["matched"] = sum(drafts.matches) + sum(counts.values())  # type: ignore[arg-type]
        return Prepared(plan, drafts, report, erasures)

    def _known(
        self, plan: Plan, dataset_id: int, targets: Sequence[PromotionTarget]
    ) -> dict[int, Disposition | None]:
        """By place, the targets that the dataset knows. None: it has news and must be read."""
        known = self.datasets.known_spans(dataset_id, [target.link(plan) for target in targets])
        for place, disposition in known.items():
            # Only reading it shows whether an annotation has given it an expected output.
            if disposition == "present" and plan.output.labels and targets[place].findings:
                known[place] = None
        return known

    def _listed_spans(self, promotion: Promotion) -> Node | None:
        if promotion.span_ids is None:
            return None
        listed = expr("span_id in ids", ids=promotion.span_ids)
        query = Query(promotion.project, listed, {"span_id": expr("span_id")})
        stored = self.finder.select(query)["span_id"].to_pylist()
        if missing := sorted(set(promotion.span_ids).difference(stored)):
            more = f" and {len(missing) - 5:,} more" if len(missing) > 5 else ""
            raise NotFoundError(
                f"The project {promotion.project!r} has no span {', '.join(missing[:5])}{more}. "
                "Nothing was promoted."
            )
        return listed


def _masking_key(database: Database) -> bytes:
    """Placeholders are keyed hashes. Unkeyed, a phone number could be found by trying them all."""
    database.create_tables("CREATE TABLE IF NOT EXISTS masking_key (key BLOB NOT NULL)")
    with database.write() as db:
        db.execute(
            "INSERT INTO masking_key SELECT ? WHERE NOT EXISTS (SELECT 1 FROM masking_key)",
            [secrets.token_bytes(32)],
        )
        return bytes(db.execute("SELECT key FROM masking_key").fetchone()[0])
