"""The addresses of pages."""

from urllib.parse import quote, urlencode

from starlette.requests import Request


def segment(name: object) -> str:
    return quote(str(name), safe="")


def url(path: str, /, **query: object) -> str:
    """Leaves out what is None or empty. A list repeats its name."""
    kept = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{encoded}" if (encoded := urlencode(kept, doseq=True)) else path


def here(request: Request, /, **changes: object) -> str:
    """This page's address with some of its query replaced, or removed by None."""
    query = {name: request.query_params.getlist(name) for name in request.query_params}
    return url(request.scope["raw_path"].decode("latin-1"), **(query | changes))


def project_url(project: str, page: str = "overview", /, **query: object) -> str:
    # Browsers resolve `.` and `..` in a path however they are escaped, and no route matches a
    # line break. Such a name travels in the query.
    if project in (".", "..") or "\n" in project:
        return url(f"/projects/-/{page}", named=project, **query)
    return url(f"/projects/{segment(project)}/{page}", **query)


def trace_url(project: str, trace_id: str, span_id: str | None = None) -> str:
    return project_url(project, f"traces/{trace_id}", span=span_id)
