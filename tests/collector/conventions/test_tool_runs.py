"""The same exchange must read the same whichever library recorded it."""

import json
from pathlib import Path

import pytest

from tests.collector.conventions.recordings import outline, recorded_spans, stored, tokens

RUNS = {path.stem: path for path in (Path(__file__).parent / "tool_runs").glob("*.[pj]*")}
OPENING = [("system", "You triage support tickets."), ("user", "Where is my order A-1042?")]
REPLY = "Order A-1042 has shipped. Schöne Grüße!"
ORDER = {"order_id": "A-1042"}
RESULT = {"status": "shipped", "eta_days": 2}

# How many times each recording holds the exchange.
EXCHANGES = {
    "langfuse-langchain": 3,
    "langfuse-responses": 2,
    "langsmith": 2,
    "logfire": 3,
    "logfire-agents": 2,
    "logfire-legacy": 3,
    "mlflow": 2,
    "openlit": 3,
    "openllmetry-anthropic": 1,
    "openllmetry-anthropic-legacy": 1,
    "openllmetry-langchain": 3,
    "strands": 1,
    "strands-latest": 1,
    "vercel-ai-v4": 1,
    "vercel-ai-v5": 2,
    "vercel-ai-v7": 1,
}
RUN_THE_TOOL = [
    run
    for run in EXCHANGES
    if any(
        word in run for word in ("langchain", "langsmith", "mlflow", "agents", "strands", "vercel")
    )
]


def of_kind(run, kind):
    spans = [stored(*span) for span in recorded_spans(RUNS[run]).values()]
    return [span for span in spans if span.get("openinference.span.kind") == kind]


@pytest.mark.parametrize("run", EXCHANGES)
def test_the_model_asks_for_the_tool_once(run):
    calls = [span for span in of_kind(run, "LLM") if "lookup_order" in span.get("output.value", "")]
    assert len(calls) == EXCHANGES[run]
    for span in calls:
        assert outline(span, "input") == OPENING
        ((role, text, (_, name, arguments)),) = outline(span, "output")
        assert (role, text, name) == ("assistant", None, "lookup_order")
        # Older Logfire sends Anthropic's arguments one level down.
        assert arguments in ([ORDER, {"input": ORDER}] if run == "logfire-legacy" else [ORDER])


@pytest.mark.parametrize("run", EXCHANGES)
def test_the_model_answers_from_the_result(run):
    answers = [span for span in of_kind(run, "LLM") if span.get("output.value") == REPLY]
    assert len(answers) == EXCHANGES[run]
    for span in answers:
        assert outline(span, "output") == [("assistant", REPLY)]
        assert outline(span, "input")[:2] == OPENING
        # OpenLIT leaves the model's call out of the history.
        if run != "openlit":
            (_, _, (call_id, _, arguments)), (role, result, answered) = outline(span, "input")[2:]
            assert (arguments, role, json.loads(result), answered) == (
                ORDER,
                "tool",
                RESULT,
                call_id,
            )


@pytest.mark.parametrize("run", EXCHANGES)
def test_prompt_tokens_include_the_cached_ones(run):
    counts = [tokens(span) for span in of_kind(run, "LLM")]
    assert {(c["prompt"], c["completion"], c["total"]) for c in counts} == {(1200, 30, 1230)}
    assert {c["cache_read"] for c in counts if "cache_read" in c} == {1000}


@pytest.mark.parametrize(
    "run", [run for run in EXCHANGES if not run.startswith(("strands", "openlit"))]
)
def test_tools_are_in_openai_form(run):
    key = "llm.tools.0.tool.json_schema"
    tools = [json.loads(span[key]) for span in of_kind(run, "LLM") if key in span]
    assert len(tools) >= 2
    for tool in tools:
        assert (tool["type"], tool["function"]["name"]) == ("function", "lookup_order")
        assert list(tool["function"]["parameters"]["properties"]) == ["order_id"]


@pytest.mark.parametrize("run", RUN_THE_TOOL)
def test_the_tool_span_has_its_arguments_and_result(run):
    spans = of_kind(run, "TOOL")
    assert len(spans) == EXCHANGES[run]
    for span in spans:
        assert (span["tool.name"], json.loads(span["input.value"])) == ("lookup_order", ORDER)
        assert "eta_days" in span["output.value"]


@pytest.mark.parametrize("run", ["strands", "strands-latest", "vercel-ai-v7"])
def test_an_agent_has_the_question_and_the_answer(run):
    agent = of_kind(run, "AGENT")[0]
    assert (agent["input.value"], agent["output.value"].strip()) == (OPENING[1][1], REPLY)


@pytest.mark.parametrize(
    "run", ["langfuse-langchain", "langsmith", "mlflow", "openllmetry-langchain"]
)
def test_retrieved_documents(run):
    (search,) = of_kind(run, "RETRIEVER")
    assert search["input.value"] == "refund"
    assert search["retrieval.documents.0.document.content"] == "Refunds take 5 days."
    assert json.loads(search["retrieval.documents.0.document.metadata"]) == {"lang": "en"}


@pytest.mark.parametrize("run", ["vercel-ai-v4", "vercel-ai-v5"])
def test_vercel_objects_and_embeddings(run):
    assert json.loads(of_kind(run, "LLM")[-1]["output.value"]) == {"category": "shipping"}
    (embedding,) = of_kind(run, "EMBEDDING")
    assert embedding["embedding.embeddings.1.embedding.text"] == "invoice"
    assert tokens(embedding) == {"prompt": 9, "total": 9}
    assert {span["session.id"] for span in of_kind(run, "CHAIN")} == {"sess-1"}
