"""The filter box: checks a filter, and deals with text that is none, such as an id or a word."""

import re
from contextlib import suppress
from typing import Any

from starlette.requests import Request
from starlette.responses import RedirectResponse

from collector.analysis.selection import literal
from collector.analysis.spans import get_span
from collector.analysis.trace_details import project_of_trace
from collector.errors import FilterError, InvalidInputError, NotFoundError, TooLargeError
from collector.query.language.parse import FIELD_DESCRIPTIONS
from collector.store.finder import SpanFinder
from spanmill.web.links import here, trace_url
from spanmill.web.spans.scope import TimeRange

# Bare or with 0x, as logs print them, or in a W3C traceparent header.
_ID = re.compile(r"(?:0x|00-)?(?:([0-9a-f]{32})(?:-[0-9a-f]{16}-[0-9a-f]{2})?|([0-9a-f]{16}))")
_QUOTED = re.compile(r"'([^']+)'" r'|"([^"]+)"')
_FILTER_SYNTAX = re.compile(r"""[=<>()\[\]"]|(^|\s)'|\bis( not)? None\b""")
_SEARCHED = ("input.value", "output.value", "question", "name", "status_message")
_LONGEST_SEARCH = 500
_NO_SUCH_ID = "No trace or span has this id. To search for it as text, put it in quotes."


def filter_values(
    finder: SpanFinder, project: str, where: str, time_range: TimeRange
) -> dict[str, Any]:
    """What the template of a page with a filter box needs."""
    name = finder.project(project).name
    return {"project": name, "where": where, "time_range": time_range, **check(finder, name, where)}


def check(finder: SpanFinder, project: str, where: str) -> dict[str, Any]:
    """A wrong filter is no error page: it stays in its box, underlined."""
    try:
        return {"problem": None, "warnings": finder.filter(project, where).warnings}
    except FilterError as error:
        problem = {"message": f"{error} {error.hint}", "start": error.start, "end": error.end}
    except (InvalidInputError, NotFoundError, TooLargeError) as error:
        problem = {"message": str(error), "start": 0, "end": len(where)}
    if _id_in(where):
        problem = {"message": _NO_SUCH_ID, "start": 0, "end": len(where)}
    return {"problem": problem, "warnings": ()}


def check_while_typing(finder: SpanFinder, project: str, where: str) -> dict[str, Any]:
    """As `check`, but it says what Enter will do with an id or with words."""
    checked = check(finder, project, where)
    if checked["problem"] and _page_of_id(finder, project, where):
        return {"action": "Press Enter to open it."}
    if checked["problem"] and _search_filter(where):
        return {"action": "Press Enter to search for this text."}
    return checked


def redirect_for(
    request: Request, finder: SpanFinder, project: str, where: str
) -> RedirectResponse | None:
    """For text that is not a filter: to the trace of an id, or to the filter that finds words."""
    if address := _page_of_id(finder, project, where):
        return RedirectResponse(address)
    search = _search_filter(where)
    return RedirectResponse(here(request, where=search)) if search else None


def _id_in(text: str) -> re.Match[str] | None:
    return _ID.fullmatch(text.strip().lower())


def _page_of_id(finder: SpanFinder, project: str, text: str) -> str | None:
    """In this project, or else in another."""
    if found := _id_in(text):
        for home in (project, None):
            with suppress(NotFoundError):
                if trace_id := found[1]:
                    return trace_url(project_of_trace(finder, trace_id, home), trace_id)
                span = get_span(finder, found[2], home)
                return trace_url(span.project, span.trace_id, span.span_id)
    return None


def _search_filter(text: str) -> str | None:
    """None if the text looks like an attempt at a filter."""
    words = text.strip()
    if quoted := _QUOTED.fullmatch(words):
        words = quoted[1] or quoted[2]
    elif _id_in(words) or _FILTER_SYNTAX.search(words) or any(map(_is_field, words.split())):
        return None
    if len(words) > _LONGEST_SEARCH:
        return None
    return " or ".join(f"{literal(words)} in {field}" for field in _SEARCHED)


def _is_field(word: str) -> bool:
    """Fields such as `name` and `answer` are ordinary words too, and so do not count."""
    is_known = word in FIELD_DESCRIPTIONS or word.startswith(("llm.", "input.", "output."))
    return is_known and not word.isalpha()
