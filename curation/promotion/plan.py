"""Checks and compiles a promotion's filter, paths and patterns before it runs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from collector.model.paths import Path
from collector.query.language.parse import Filter, parse_filter
from collector.query.language.tree import Fold, Lookup, Node, walk
from collector.signals.built_in.bad_feedback import plain_label
from collector.store.finder import SpanFinder
from collector.store.interface import Annotation
from curation.contract.promotions import DatasetRecipe
from curation.datasets.admission import Dedupe
from curation.datasets.content import checked_name, checked_splits
from curation.datasets.service import Datasets
from curation.masking.detectors import user_detector
from curation.masking.redaction import Redactor, built_in_detectors
from curation.promotion.fields import Fields
from curation.promotion.settings import PromotionSettings


@dataclass(frozen=True)
class Plan:
    recipe: DatasetRecipe
    filter: Filter
    input: Fields
    output: Fields
    metadata: Fields
    redactor: Redactor
    settings: PromotionSettings

    @property
    def columns(self) -> dict[str, Node]:
        return self.input.columns | self.output.columns | self.metadata.columns

    @property
    def takes_roots(self) -> bool:
        return self.recipe.root or self.recipe.unit != "span"

    @property
    def dedupe(self) -> Dedupe:
        if self.recipe.unit == "session":
            return False  # Conversations that are equal so far may go on differently.
        return "near" if self.recipe.dedupe == "near" else bool(self.recipe.dedupe)

    @cached_property
    def selects_by_annotation(self) -> set[Path]:
        """The names of the annotations that the filter reads. An empty path stands for any."""
        parts = walk(self.filter.condition) if self.filter.condition else ()
        reads = (part for part in parts if isinstance(part, Fold | Lookup))
        return {part.which for part in reads if part.relation.holds_annotations}

    def doubts(self, annotation: Annotation) -> bool:
        """Whether the filter selects by this annotation, and it is not known to be good.

        A score alone is never known to be good: 1 may be the worst of five stars, or all toxic.
        """
        is_read = not self.selects_by_annotation.isdisjoint({(), (annotation.name,)})
        return is_read and plain_label(annotation.label or "") not in self.settings.good_labels


def make_plan(
    recipe: DatasetRecipe,
    finder: SpanFinder,
    datasets: Datasets,
    settings: PromotionSettings,
    masking_key: bytes,
) -> Plan:
    def fields(section: str, paths: Mapping[str, str]) -> Fields:
        return Fields(section, {key: finder.value(recipe.project, p) for key, p in paths.items()})

    def dataset_spans(name: str) -> Mapping[str, Collection[int | None]]:
        """`not in_dataset(...)` may name the dataset that this promotion is about to create."""
        is_to_come = name == recipe.dataset and not datasets.find(name)
        return {} if is_to_come else datasets.linked_span_ids(name)

    checked_name("dataset name", recipe.dataset)
    checked_splits(recipe.splits)
    level = recipe.redact or settings.redact
    built_in = built_in_detectors(level, settings.phone_regions)
    patterns = [*(settings.patterns.items() if level != "none" else ()), *recipe.patterns.items()]
    return Plan(
        recipe,
        parse_filter(recipe.where, finder.catalog(recipe.project), dataset_spans),
        fields("input", recipe.input),
        fields("output", recipe.output),
        fields("metadata", recipe.metadata),
        Redactor(masking_key, built_in, [user_detector(*pattern) for pattern in patterns]),
        settings,
    )
