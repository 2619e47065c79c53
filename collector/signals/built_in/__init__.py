"""The built-in signals, one in each module."""

from collector.signals.base import BuiltIn
from collector.signals.built_in import (
    bad_feedback,
    bad_tool_call,
    empty_answer,
    empty_retrieval,
    exception,
    frustration,
    invalid_json,
    refusal,
    repeated_question,
    tool_error,
    tool_loop,
    truncated,
)


def built_in_signals(feedback: bad_feedback.FeedbackRules) -> list[BuiltIn]:
    return [
        exception.SIGNAL,
        tool_error.SIGNAL,
        tool_loop.SIGNAL,
        bad_tool_call.SIGNAL,
        truncated.SIGNAL,
        empty_answer.SIGNAL,
        refusal.SIGNAL,
        invalid_json.SIGNAL,
        empty_retrieval.SIGNAL,
        repeated_question.SIGNAL,
        frustration.SIGNAL,
        bad_feedback.signal(feedback),
    ]
