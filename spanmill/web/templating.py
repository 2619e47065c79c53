"""The filters and functions that every template can use."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from collector.api.wire import node_id
from spanmill import __version__
from spanmill.web import charts, formats, links, payloads
from spanmill.web.promotion_form import promotion_controls


def create_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("spanmill.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        time=formats.time,
        ago=formats.ago,
        duration=formats.duration,
        number=formats.number,
        compact=formats.compact,
        plural=formats.plural,
        money=formats.money,
        percent=formats.percent,
        score=formats.score,
        size=formats.size,
        json_text=payloads.json_text,
        json_start=payloads.json_start,
        json_html=payloads.json_html,
        structure=payloads.structure,
        preview=payloads.preview,
        question=payloads.question,
        messages=payloads.messages_in,
        segment=links.segment,
    )
    environment.globals.update(
        version=__version__,
        node_id=node_id,
        url=links.url,
        here=links.here,
        project_url=links.project_url,
        trace_url=links.trace_url,
        promotion_controls=promotion_controls,
        sparkline=charts.sparkline,
        SHOWN_CHARACTERS=payloads.SHOWN_CHARACTERS,
    )
    return environment
