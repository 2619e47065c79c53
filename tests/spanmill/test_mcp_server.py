"""`spanmill mcp` as a process, driven by the official client."""

import asyncio
import json
import sys

import mcp

from spanmill.mcp.server import create_server
from tests.support.otlp import request, span
from tests.support.server import environment


def test_an_agent_goes_from_a_failure_to_a_dataset(server, client, project):
    root = span("agent", "AGENT", {"input.value": "Where is my order? " * 100})
    tool = span("lookup", "TOOL", {"input.value": "A-1"}, parent=root, error=TimeoutError("slow"))
    server.send(request(project, root, tool))
    command = mcp.StdioServerParameters(
        command=sys.executable,
        args=["-m", "spanmill", "mcp"],
        env=environment(SPANMILL_URL=server.url),
    )

    async def work():
        async with mcp.Client(command) as agent:

            async def call(tool_name, **arguments):
                result = await agent.call_tool(tool_name, arguments)
                assert not result.is_error, result.content
                return json.loads(result.content[0].text)

            assert project in [found["name"] for found in await call("list_projects")]
            [group] = (await call("list_failures", project=project))["groups"]
            trace = await call("read_trace", trace_id=group["sample"]["trace_id"])
            assert [step["name"] for step in trace["spans"]] == ["agent", "lookup"]
            failed = await call("read_span", span_id=tool.span_id.hex())
            assert failed["attributes"]["input.value"] == "A-1"

            await call("annotate", span_ids=[root.span_id.hex()], name="verdict", label="bad")
            where = "annotations['verdict'].label == 'bad'"
            [found] = (await call("query_spans", project=project, where=where))["spans"]
            assert found["span_id"] == root.span_id.hex()
            assert found["input.value"].endswith("[1400 more characters]")

            promotion = {"project": project, "dataset": project, "where": group["filter"]}
            preview = await call("preview_promotion", **promotion)
            assert preview["examples"][0]["input"] == {"input": "A-1"}
            assert preview["dataset_id"] is None
            assert (await call("promote", **promotion))["added"] == 1

            refusal = await agent.call_tool("query_spans", {"project": project, "where": "name =="})
            assert refusal.is_error and "at character" in refusal.content[0].text

    asyncio.run(work())
    [annotation] = client.spans.annotations(project, [root.span_id.hex()])
    assert annotation["annotator_kind"] == "LLM"


def test_an_agent_gets_stats_and_no_secrets(server, client, project):
    secret = "sk-proj-" + "aB3xZ9" * 8
    leaky = span("call", "TOOL", {"input.value": f"use {secret}"}, error=f"Refused {secret}")
    server.send(request(project, leaky))
    calls = {
        "stats": {"project": project, "by": ["name", "input.value"]},
        "list_failures": {"project": project, "sort": "growth"},
        "query_spans": {"project": project},
        "read_span": {"span_id": leaky.span_id.hex()},
        "read_trace": {"trace_id": leaky.trace_id.hex()},
    }

    async def replies():
        async with mcp.Client(create_server(client)) as agent:
            return {
                name: (await agent.call_tool(name, given)).content[0].text
                for name, given in calls.items()
            }

    found = asyncio.run(replies())
    assert json.loads(found["stats"])["rows"][0]["failure_rate"] == 1
    assert [
        name for name, text in found.items() if secret[:20] in text or '"call"' not in text
    ] == []


def test_read_only_leaves_out_the_tools_that_write(client):
    async def names(read_only):
        async with mcp.Client(create_server(client, read_only)) as agent:
            return {tool.name for tool in (await agent.list_tools()).tools}

    assert asyncio.run(names(False)) - asyncio.run(names(True)) == {"annotate", "promote"}
