"""OTLP, filters and uploads: each is read, or refused with one of our errors."""

import gzip
import io
import json
import re
import zipfile
from contextlib import suppress
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from collector.errors import SpanmillError
from curation.datasets.files.columns import ColumnChoice
from curation.datasets.files.reading import UploadedFile, read_file
from tests.fuzz.odd import NUMBERS, TEXTS, damaged, with_odd_part
from tests.support.corpus import CORPUS
from tests.support.traffic import send_traffic
from tests.support.transports import JSON, PROTOBUF, as_otlp_json

FILTERS = [
    line.partition("=>")[0]
    for name in ("matches.txt", "refusals.txt")
    for line in (Path(__file__).parents[1] / "collector/query" / name).read_text().splitlines()
    if "=>" in line
]
TOKEN = re.compile(r"""'[^']*'|"[^"]*"|[\w.]+|[=!<>]=|\S""")
RECORDS = [
    {"q": 'Where, "exactly"?\n', "a": '{"b": [1]}', "split": "['x']", "id": "1", "span": "ab" * 8},
    {"q": "żółw", "a": "", "split": "y", "id": "2", "span": ""},
]


def odd_export(rng):
    recorded = rng.choice(sorted(CORPUS.glob("*/*.pb"))).read_bytes()
    if rng.random() < 0.4:
        return PROTOBUF, damaged(rng, recorded)
    written = json.loads(as_otlp_json(ExportTraceServiceRequest.FromString(recorded)))
    if rng.random() < 0.1:
        return JSON, damaged(rng, json.dumps(written).encode())
    for span in written["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        for attribute in span.get("attributes", ()):
            # Conventions read the JSON inside strings.
            with suppress(KeyError, ValueError):
                inner = json.loads(attribute["value"]["stringValue"])
                attribute["value"]["stringValue"] = json.dumps(with_odd_part(rng, inner))
    return JSON, json.dumps(with_odd_part(rng, written)).encode()


def test_an_odd_export_is_refused_or_stored_and_can_be_read(fuzzed, rng, project):
    statuses = set()
    for _ in range(60):
        media_type, body = odd_export(rng)
        headers = {"content-type": media_type, "x-project-name": project}
        statuses.add(fuzzed.http.post("/v1/traces", content=body, headers=headers).status_code)
    assert statuses == {200, 400}

    spans = fuzzed.http.get(f"/v1/projects/{project}/spans?limit=1000").json()["data"]
    pages = [f"/projects/{project}/{page}" for page in ("spans", "overview", "failures")]
    for span in rng.sample(spans, 10):
        trace_id, span_id = span["context"]["trace_id"], span["context"]["span_id"]
        pages += [f"/v1/traces/{trace_id}", f"/projects/{project}/traces/{trace_id}?span={span_id}"]
    for page in pages:
        assert fuzzed.http.get(page).status_code == 200, page
    for path, body in {
        "/v1/spans": {"queries": [{}], "project_name": project},
        "/v1/promotions": {"project": project, "where": "", "dataset": project},
    }.items():
        assert fuzzed.http.post(path, json=body).status_code == 200, path


def odd_filter(rng):
    tokens = TOKEN.findall(rng.choice(FILTERS))
    for _ in range(rng.choice([1, 1, 2])):
        place = rng.randrange(len(tokens))
        if tokens[place][0] in "'\"" and rng.random() < 0.7:
            tokens[place] = repr(rng.choice(TEXTS))
        elif tokens[place][0].isdigit():
            tokens[place] = repr(rng.choice(NUMBERS))
        else:
            other = TOKEN.findall(rng.choice(FILTERS))
            tokens[place] = rng.choice([rng.choice(other), f"({' '.join(other)})", odd_word(rng)])
    return " ".join(tokens)


def odd_word(rng):
    return rng.choice([rng.choice(TEXTS) or "None", repr(rng.choice(TEXTS + NUMBERS))])


def test_an_odd_filter_is_run_or_refused(fuzzed, rng):
    path = f"/v1/projects/{send_traffic(fuzzed).project}/query"
    statuses = {}
    for _ in range(250):
        text = odd_filter(rng)
        body = json.dumps({"where": text} if rng.random() < 0.7 else {"select": [text]})
        headers = {"content-type": JSON, "connection": "close"}
        reply = fuzzed.http.post(path, content=body, headers=headers)
        statuses.setdefault(reply.status_code, []).append(body[:300])
    assert statuses.pop(200) and statuses.pop(422)
    assert not statuses


def written(kind, records):
    out = io.BytesIO()
    grid = [list(records[0]), *(list(record.values()) for record in records)]
    if kind == "parquet":
        pq.write_table(pa.Table.from_pylist(records), out, compression="none")
    elif kind == "xlsx":
        book = openpyxl.Workbook()
        for row in grid:
            book.active.append(row)
        book.save(out)
    elif kind == "csv":
        lines = (",".join('"' + cell.replace('"', '""') + '"' for cell in row) for row in grid)
        out.write("\n".join(lines).encode())
    else:
        out.write(json.dumps(records).encode())
    return out.getvalue()


def damaged_inside(rng, archive):
    """Damage to the archive itself would seldom get past its checksums."""
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(archive)) as old, zipfile.ZipFile(out, "w") as new:
        chosen = rng.choice([name for name in old.namelist() if name.startswith("xl/")])
        for name in old.namelist():
            new.writestr(name, damaged(rng, old.read(name)) if name == chosen else old.read(name))
    return out.getvalue()


@pytest.mark.parametrize("kind", ["csv", "json", "parquet", "xlsx"])
def test_an_odd_file_is_read_or_refused(rng, kind):
    good = written(kind, RECORDS)
    columns = ColumnChoice(["q"], ["a"], [], ["split"], "span", "id")
    outcomes = set()
    for _ in range(300):
        data = damaged(rng, good)
        if kind == "json" and rng.random() < 0.7:
            data = json.dumps(with_odd_part(rng, RECORDS)).encode()
        elif kind == "xlsx" and rng.random() < 0.7:
            data = damaged_inside(rng, good)
        elif rng.random() < 0.1:
            data = damaged(rng, gzip.compress(good, mtime=0))
        try:
            read_file(UploadedFile(data, f"odd.{kind}"), columns, str)
            outcomes.add("read")
        except SpanmillError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
