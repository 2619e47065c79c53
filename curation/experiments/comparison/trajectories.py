"""The difference between the tool calls of two trajectories."""

import difflib
from typing import Any

import msgspec

from curation.contract.comparisons import CallChange
from curation.evaluators.trajectories import ToolStep, canonical_json, is_trajectory, trajectory_in

# Matching is quadratic at worst. Past this many calls, they are paired by position.
_MOST_MATCHED_CALLS = 500


def call_changes(old_output: Any, new_output: Any) -> list[CallChange]:
    """Every call of both, in order. Empty unless one of the outputs is a trajectory."""
    if not (is_trajectory(old_output) or is_trajectory(new_output)):
        return []
    old, new = trajectory_in(old_output) or [], trajectory_in(new_output) or []
    return [_change(before, after) for before, after in _aligned(old, new, by_arguments=True)]


def _aligned(
    old: list[ToolStep], new: list[ToolStep], by_arguments: bool
) -> list[tuple[ToolStep | None, ToolStep | None]]:
    """Equal calls are paired first. Between those, calls of the same tool are."""
    keys = [[canonical_json(s) if by_arguments else s["name"] for s in side] for side in (old, new)]
    if max(len(old), len(new)) <= _MOST_MATCHED_CALLS:
        blocks = difflib.SequenceMatcher(
            None, keys[0], keys[1], autojunk=False
        ).get_matching_blocks()
    else:
        same = (n for n, (a, b) in enumerate(zip(*keys, strict=False)) if a == b)
        blocks = [*(difflib.Match(n, n, 1) for n in same), difflib.Match(len(old), len(new), 0)]
    pairs: list[tuple[ToolStep | None, ToolStep | None]] = []
    left = right = 0
    for block in blocks:
        removed, added = old[left : block.a], new[right : block.b]
        if by_arguments and removed and added:
            pairs += _aligned(removed, added, by_arguments=False)
        else:
            pairs += [(step, None) for step in removed]
            pairs += [(None, step) for step in added]
        left, right = block.a + block.size, block.b + block.size
        pairs += zip(old[block.a : left], new[block.b : right], strict=True)
    return pairs


def _change(old: ToolStep | None, new: ToolStep | None) -> CallChange:
    before, after = (
        step and msgspec.json.encode(step["arguments"], order="sorted").decode()
        for step in (old, new)
    )
    same = canonical_json(old) == canonical_json(new)
    return CallChange(
        change="added" if not old else "removed" if not new else "same" if same else "arguments",
        name=next(step["name"] for step in (old, new) if step),
        old_arguments=before,
        new_arguments=after,
    )
