"""Evaluators to pass to the Phoenix client's `run_experiment`."""

from collections.abc import Callable
from typing import Any

from curation.evaluators.trajectories import trajectory_in, trajectory_mismatch

__all__ = ["trajectory"]


def trajectory(
    *, ignore_order: bool = False, ignore_arguments: bool = False
) -> Callable[[Any, Any], dict[str, Any]]:
    """Passes when the task made the example's expected tool calls, and no others.

    The task returns `{"tool_calls": [{"name": ..., "arguments": ...}]}`, that list alone, or the
    messages that it added to the conversation.
    """

    def trajectory(output: Any, expected: Any) -> dict[str, Any]:
        wanted, made = trajectory_in(expected), trajectory_in(output)
        if wanted is None:
            raise ValueError("The example's expected output has no `tool_calls`.")
        if made is None and output is not None:
            raise ValueError('The task must return its calls, as in {"tool_calls": [...]}.')
        mismatch = trajectory_mismatch(
            made or [], wanted, ignore_order=ignore_order, ignore_arguments=ignore_arguments
        )
        label = "fail" if mismatch else "pass"
        return {"score": float(not mismatch), "label": label, "explanation": mismatch}

    return trajectory
