"""A recipe whose filter, paths and patterns have been checked."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from collector.query.language.parse import Filter, parse_filter
from collector.query.language.tree import Node
from collector.store.finder import SpanFinder
from curation.contract.promotions import Recipe
from curation.datasets.content import checked_name, checked_splits
from curation.datasets.service import Datasets
from curation.masking.detectors import user_detector
from curation.masking.redaction import Redactor, built_in_detectors
from curation.promotion.fields import Fields
from curation.promotion.settings import PromotionSettings


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    filter: Filter
    input: Fields
    output: Fields
    metadata: Fields
    redactor: Redactor
    settings: PromotionSettings

    @property
    def columns(self) -> dict[str, Node]:
        return self.input.columns | self.output.columns | self.metadata.columns


def make_plan(
    recipe: Recipe,
    finder: SpanFinder,
    datasets: Datasets,
    settings: PromotionSettings,
    masking_key: bytes,
) -> Plan:
    def fields(section: str, paths: Mapping[str, str]) -> Fields:
        return Fields(section, {key: finder.value(recipe.project, p) for key, p in paths.items()})

    def dataset_spans(name: str) -> Collection[str]:
        """`not in_dataset(...)` may name the dataset that this promotion is about to create."""
        is_to_come = name == recipe.dataset and not datasets.find(name)
        return () if is_to_come else datasets.linked_span_ids(name)

    checked_name("dataset name", recipe.dataset)
    checked_splits(recipe.splits)
    level = recipe.redact or settings.redact
    built_in = built_in_detectors(level, settings.phone_regions)
    patterns = [*(settings.patterns.items() if level != "none" else ()), *recipe.patterns.items()]
    return Plan(
        recipe,
        parse_filter(recipe.where, finder.store.catalog(recipe.project), dataset_spans),
        fields("input", recipe.input),
        fields("output", recipe.output),
        fields("metadata", recipe.metadata),
        Redactor(masking_key, built_in, [user_detector(*pattern) for pattern in patterns]),
        settings,
    )
