// Takes Phoenix's TypeScript client through each part of the API. The arguments are a server's
// address and an unused name.

import assert from "node:assert/strict";
import { createClient } from "@arizeai/phoenix-client";
import * as datasets from "@arizeai/phoenix-client/datasets";
import * as experiments from "@arizeai/phoenix-client/experiments";
import * as prompts from "@arizeai/phoenix-client/prompts";
import * as sessions from "@arizeai/phoenix-client/sessions";
import * as spans from "@arizeai/phoenix-client/spans";
import * as traces from "@arizeai/phoenix-client/traces";

const [baseUrl, name] = process.argv.slice(2);
const client = createClient({ options: { baseUrl } });
const project = { projectName: name };
const path = { project_identifier: name };
const hex = (digits) => crypto.randomUUID().replaceAll("-", "").slice(0, digits);
const [traceId, spanId, sessionId] = [hex(32), hex(16), `${name}-chat`];

const span = {
  name: "answer",
  context: { trace_id: traceId, span_id: spanId },
  span_kind: "LLM",
  start_time: new Date(Date.now() - 1000).toISOString(),
  end_time: new Date().toISOString(),
  status_code: "OK",
  attributes: { "input.value": "Wo ist mein Paket?", "session.id": sessionId },
};
await spans.logSpans({ client, project, spans: [span] });

const [found] = (await spans.getSpans({ client, project, traceIds: [traceId] })).spans;
assert.deepEqual(found.attributes, span.attributes);
const otlp = await client.GET("/v1/projects/{project_identifier}/spans/otlpv1", { params: { path } });
assert.equal(otlp.data.data[0].span_id, spanId);
const [trace] = (await traces.getTraces({ client, project, sessionId, includeSpans: true })).traces;
assert.equal(trace.spans[0].span_id, spanId);
assert.equal((await sessions.listSessions({ client, project: name }))[0].sessionId, sessionId);
assert.equal((await sessions.getSessionTurns({ client, sessionId }))[0].input.value, "Wo ist mein Paket?");

const verdict = { name: "quality", label: "good", annotatorKind: "CODE" };
await spans.addSpanAnnotation({ client, spanAnnotation: { spanId, ...verdict }, sync: true });
await traces.addTraceAnnotation({ client, traceAnnotation: { traceId, ...verdict }, sync: true });
await sessions.addSessionAnnotation({ client, sessionAnnotation: { sessionId, ...verdict }, sync: true });
await spans.addSpanNote({ client, spanNote: { spanId, note: "seen" } });
await traces.addTraceNote({ client, traceNote: { traceId, note: "seen" } });
await sessions.addSessionNote({ client, sessionNote: { sessionId, note: "seen" } });
for (const [target, id] of Object.entries({ span: spanId, trace: traceId, session: sessionId })) {
  const params = { path, query: { [`${target}_ids`]: [id] } };
  const listed = await client.GET(`/v1/projects/{project_identifier}/${target}_annotations`, { params });
  assert.deepEqual(listed.data.data.map((each) => each.name).sort(), ["note", "quality"]);
}

const example = (n) => ({ input: { n }, output: { double: 2 * n }, metadata: {} });
const dataset = await datasets.createDataset({ client, name, description: "", examples: [example(1)] });
await datasets.appendDatasetExamples({ client, dataset, examples: [example(2)] });
assert.equal((await datasets.getDataset({ client, dataset: { datasetName: name } })).examples.length, 2);

const evaluate = ({ output, expected }) => ({ score: Number(output === expected.double) });
const experiment = await experiments.runExperiment({
  client,
  dataset,
  task: ({ input }) => 2 * input.n,
  evaluators: [experiments.asExperimentEvaluator({ name: "right", kind: "CODE", evaluate })],
});
const stored = await experiments.getExperiment({ client, experimentId: experiment.id });
assert.deepEqual(Object.values(stored.runs).map((run) => run.output).sort(), [2, 4]);
assert.deepEqual(experiment.evaluationRuns.map((run) => run.result.score), [1, 1]);
const listed = await client.GET("/v1/projects");
assert(!listed.data.data.some((each) => each.name === experiment.projectName));

const template = [{ role: "user", content: "Double {{n}}" }];
const version = prompts.promptVersion({ modelProvider: "OPENAI", modelName: "gpt-4o-mini", template });
await prompts.createPrompt({ client, name, version });
assert.deepEqual((await prompts.getPrompt({ client, prompt: { name } })).template.messages, template);

await sessions.deleteSession({ client, sessionId });
assert.deepEqual((await spans.getSpans({ client, project })).spans, []);
