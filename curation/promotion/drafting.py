"""Makes the example for each span: puts it together, decides if it needs review, and masks it."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import chain, pairwise

from msgspec.structs import replace
from openinference.semconv.trace import SpanAttributes as Key

from collector.errors import InvalidInputError, TooLargeError
from collector.model.chat.flat import Record
from collector.model.json_text import as_text, is_too_deep
from curation.datasets.admission import Candidate
from curation.datasets.content import input_hash, is_blank, json_text
from curation.datasets.feedback import NO_REPLY_MARK, REVIEW_REASONS, lacks_reply, output_hash
from curation.datasets.identity import callee
from curation.datasets.model import OBSERVED_OUTPUT, Content
from curation.promotion.mapping import has_empty_user_message, is_truncated, own_metadata
from curation.promotion.outline import error_of
from curation.promotion.plan import Plan
from curation.promotion.reading import Mapped
from curation.promotion.sampling import split_of
from curation.promotion.spool import Spool


@dataclass
class Drafts:
    """The examples that a promotion offers to its dataset."""

    candidates: list[Candidate] = field(default_factory=list)
    matches: list[int] = field(default_factory=list)
    """For each candidate, how many matching spans it stands for."""
    masked: dict[int, Counter[str]] = field(default_factory=dict)
    """By a candidate's place, how many values of each kind were masked."""
    truncated: list[str] = field(default_factory=list)
    """The ids of the spans that the SDK cut short."""
    empty: int = 0
    """How many matching spans had no input."""


def draft_examples(plan: Plan, batches: Iterable[Iterable[Mapped]], spool: Spool) -> Drafts:
    """Raises `TooLargeError` past `promotion.max_mib`."""
    drafter = _Drafter(plan, spool)
    # The search for secrets needs no GIL, so it goes on while the next batch is drafted.
    with ThreadPoolExecutor(1) as searcher:
        searches = (
            (batch, searcher.submit(plan.redactor.suspects, list(batch.new.values())))
            for batch in map(drafter.draft, batches)
        )
        for searched, _ in pairwise(chain(searches, [None])):
            if searched:
                drafter.finish(searched[0], searched[1].result())
    return drafter.drafts


def facts_of(item: Mapped) -> Record:
    """What the example's metadata says about what was called, and how it went."""
    span, facts = item.span, dict(item.facts)
    tool = span.attributes.get(Key.TOOL_NAME) if span.span_kind == "TOOL" else None
    if isinstance(tool, str) and tool not in span.name.split():
        facts["tool_name"] = tool
    if error := error_of(span):
        facts["error"] = error
    return facts | item.target.findings.metadata() if item.target.findings else facts


@dataclass
class _Batch:
    """Candidates that are drafted and not yet masked, by their places."""

    new: dict[int, bytes] = field(default_factory=dict)
    """The JSON of those that have a content of their own."""
    copies: dict[int, int] = field(default_factory=dict)
    """For the others, the place of the candidate whose content they share."""


class _Drafter:
    def __init__(self, plan: Plan, spool: Spool) -> None:
        self._plan, self._spool, self.drafts = plan, spool, Drafts()
        self._first: dict[Hashable, int] = {}
        """By what was called and a digest of the input, the place of the first such candidate."""
        self._bytes = 0

    def draft(self, items: Iterable[Mapped]) -> _Batch:
        plan, drafts, batch = self._plan, self.drafts, _Batch()
        for item in items:
            target, place = item.target, len(drafts.candidates)
            if item.input is None:
                drafts.empty += target.matches
                continue
            facts, input_json = facts_of(item), _json(item.input)
            if is_truncated(item.span):
                facts["truncated"] = True
                drafts.truncated.append(item.span.span_id)
            first, given = place, input_json.encode()
            if plan.dedupe:
                first = self._first.setdefault((callee(facts), sha256(given).digest()), place)
            if first == place or target.findings:
                candidate = self._candidate(item, input_json, facts)
                rest = f" {candidate.content.output_json} {candidate.content.metadata_json}"
                batch.new[place] = given + rest.encode()
                self._bytes += len(batch.new[place]) * (first == place)
            else:  # A duplicate with nothing to tell needs no content of its own.
                candidate = Candidate(drafts.candidates[first].content, target.link(plan))
                batch.copies[place] = first
            drafts.candidates.append(candidate)
            drafts.matches.append(target.matches)
        if self._bytes > plan.settings.max_mib * 2**20:
            raise TooLargeError(
                f"One promotion can hold {plan.settings.max_mib} MiB of examples. This is more. "
                "Narrow the filter, take a sample, or use a rule with backfill, which has no limit."
            )
        return batch

    def finish(self, batch: _Batch, suspects: Collection[int]) -> None:
        """Mask the new contents, of which `suspects` numbers those that may hold something."""
        candidates = self.drafts.candidates
        for number, place in enumerate(batch.new):
            candidate = self._masked(place) if number in suspects else candidates[place]
            candidates[place] = replace(candidate, content=self._spool.keep(candidate.content))
        for place, first in batch.copies.items():
            candidates[place] = replace(candidates[place], content=candidates[first].content)

    def _masked(self, place: int) -> Candidate:
        candidate = self.drafts.candidates[place]
        plain, is_label = candidate.content, candidate.is_label
        output, review = plain.output, plain.review
        parts, kinds = self._plan.redactor.mask([plain.input, output, plain.metadata])
        given, expected, metadata = parts
        self.drafts.masked[place] = kinds
        # No app can give a placeholder as its answer, so someone has to say what is expected.
        if expected != output and self._plan.recipe.review == "auto":
            metadata |= {OBSERVED_OUTPUT: expected, REVIEW_REASONS: ["masked_output"]}
            review, expected, is_label = "needs_review", {}, False
        texts = _json(given), _json(expected), _json(metadata)
        content = Content(plain.key, plain.input_hash, review, plain.splits, *texts)
        return replace(candidate, content=content, is_label=is_label)

    def _candidate(self, item: Mapped, input_json: str, facts: Record) -> Candidate:
        plan, span, target = self._plan, item.span, item.target
        expected, reasons, is_label = self._expected_output(item, facts)
        if plan.recipe.review != "auto":
            reasons = (reasons or ["requested"]) if plan.recipe.review == "all" else []
        if reasons:
            facts |= {OBSERVED_OUTPUT: expected, REVIEW_REASONS: reasons}
            expected, is_label = {}, False
        own = own_metadata(span)
        metadata = own | facts
        if len(metadata) < len(own) + len(facts):
            metadata["span_metadata"] = {key: own[key] for key in facts if key in own}
        if plan.metadata:
            metadata |= plan.metadata.read(span, item.computed)
        # Of the input before masking, so that masking has no say in what is a duplicate.
        digest, link = input_hash(item.input), target.link(plan)
        content = Content(
            f"{link.role}-{link.span_id}",
            digest,
            "needs_review" if reasons else None,
            split_of(digest, plan.recipe.splits),
            input_json,
            _json(expected),
            _json(metadata),
        )
        # These let a later promotion tell a label that it has given, and an input nobody edited.
        if is_label:
            link = replace(link, marks=f"{link.marks} {output_hash(content)}")
        elif lacks_reply(facts.get(OBSERVED_OUTPUT, expected)):
            link = replace(link, marks=f"{link.marks} {NO_REPLY_MARK}{digest}")
        if target.turns:
            link = replace(link, marks=f"{link.marks} {digest}")
        return Candidate(content, link, target.further_links(plan), is_label)

    def _expected_output(self, item: Mapped, facts: Record) -> tuple[Record, list[str], bool]:
        """The output, the reasons not to trust it, and whether it is someone's answer."""
        fields, findings = self._plan.output, item.target.findings
        reasons = findings.review_reasons if findings else []
        reasons = reasons + ["empty_message"] * has_empty_user_message(item.input or {})
        if not fields:
            is_read = not (is_blank(item.output) or facts.get("unknown_shape"))
            return item.output, reasons + ["no_output"] * (not is_read), False
        mapped = fields.read(item.span, item.computed)
        labels: Sequence[object] = [mapped[key] for key in fields.labels]
        is_label = len(labels) == len(mapped)
        if is_blank(mapped) or any(map(is_blank, labels)):
            observed = item.output if is_label and is_blank(mapped) else mapped
            return observed, [*reasons, "no_output"], False
        # Someone's answer stands even though the span went wrong.
        return mapped, [] if is_label else reasons, is_label


def _json(part: Record) -> str:
    try:
        return json_text(part)
    except InvalidInputError:  # One value that nests too deeply must not sink the promotion.
        return json_text({key: as_text(v) if is_too_deep([v]) else v for key, v in part.items()})
