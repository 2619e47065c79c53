"""A day of the sample agent's work, sent to a server as a real app would send it."""

import json
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from spanmill.demo.agent import Agent, Release, Turn
from spanmill.demo.tickets import Ticket, random_ticket

_CONVERSATIONS = 240
_MINUTE = 60 * 10**9
_HOUR = 60 * _MINUTE


@contextmanager
def traced_agent(url: str, api_key: str | None, project: str, release: Release) -> Iterator[Agent]:
    """Its spans are all stored when the block ends."""
    resource = Resource({"service.name": "support-agent", "openinference.project.name": project})
    exporter = OTLPSpanExporter(f"{url}/v1/traces", headers={"authorization": f"Bearer {api_key}"})
    provider = TracerProvider(ALWAYS_ON, resource)
    provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=10_000))
    try:
        yield Agent(provider.get_tracer("spanmill.demo"), random.Random(1), release)
    finally:
        provider.shutdown()


def work_for_a_day(agent: Agent) -> list[tuple[Ticket, Turn]]:
    rng, now = random.Random(2), time.time_ns()
    handled = []
    # Busiest a few hours ago, which is also when the depot had an outage.
    ages = sorted(rng.triangular(0.15, 23.8, 5) for _ in range(_CONVERSATIONS))
    for number, hours_ago in enumerate(reversed(ages)):
        agent.now = now - round(hours_ago * _HOUR)
        agent.depot_trouble = 0.45 if 3 < hours_ago < 5.5 else 0.015
        metadata = {"plan": rng.choice(("basic", "basic", "business")), "channel": "chat"}
        context = {
            "session.id": f"chat-{4100 + number}",
            "user.id": f"customer-{rng.randrange(150)}",
            "metadata": json.dumps(metadata),
        }
        for _ in range(rng.choice((1, 1, 1, 2, 3))):
            ticket = random_ticket(rng)
            handled.append((ticket, agent.handle(ticket, context)))
            agent.now += rng.randrange(_MINUTE // 3, 2 * _MINUTE)
    return handled
