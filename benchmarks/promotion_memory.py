"""The server's peak memory while several large promotions run at once.

python -m benchmarks.promotion_memory [MEGABYTES_EACH [PROMOTIONS]]
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import httpx

from benchmarks import servers
from benchmarks.oversized import PROTOBUF, attribute, export, field, span
from benchmarks.workload import Workload
from spanmill import Client

_SPAN_BYTES, _SPANS_PER_REQUEST = 14_000, 200


def _agent_span(instructions: str, load: Workload) -> bytes:
    """The same instructions as every other span, and a conversation of its own."""
    text = f"{instructions} It’s {uuid4()}. {load.text(_SPAN_BYTES - len(instructions))}".encode()
    answer = attribute("output.value", field(1, b"Done."))
    return span(attribute("input.value", field(1, text)) + answer)


def main(megabytes: int = 300, promotions: int = 4) -> None:
    requests = megabytes * 10**6 // (_SPAN_BYTES * _SPANS_PER_REQUEST)
    load = Workload("default", seed=0)
    instructions = load.text(_SPAN_BYTES // 2)
    with servers.spanmill() as server, Client(server.url, timeout=3600) as client:
        for _ in range(requests):
            body = export(
                b"".join(_agent_span(instructions, load) for _ in range(_SPANS_PER_REQUEST))
            )
            reply = httpx.post(
                f"{server.url}/v1/traces", content=body, headers=PROTOBUF, timeout=60
            )
            reply.raise_for_status()
        before, server.peak_mb = server.memory_mb(), 0
        with ThreadPoolExecutor(promotions) as pool:
            results = pool.map(client.promotions.run, (f"set-{n}" for n in range(promotions)))
            if {result["added"] for result in results} != {requests * _SPANS_PER_REQUEST}:
                sys.exit("A promotion did not add every span.")
        print("| Promotions at once | Each | Memory before | Peak memory |\n|---|---|---|---|")
        print(f"| {promotions} | {megabytes} MB | {before:,.0f} MB | {server.peak_mb:,.0f} MB |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
