"""The dataset API of the unmodified Phoenix client."""

import pandas as pd
import pytest
from httpx import HTTPStatusError
from phoenix.client.resources.datasets import DatasetUploadError
from phoenix.client.types.spans import SpanQuery

from tests.support.otlp import request, span

CASES = pd.DataFrame(
    {
        "note": ["Where is it?", 'Say "hej", Åsa\nplease', "007"],
        "desk": ["tracking", "", "NA"],
        "zone": ["north", " south ", "east"],
        "suite": ["quick", "quick", "deep"],
    }
)
KEYS = {"input_keys": ["note"], "output_keys": ["desk"], "metadata_keys": ["zone"]}
PARTS = [({"note": c.note}, {"desk": c.desk}, {"zone": c.zone}) for c in CASES.itertuples()]
EXTRA = {"inputs": [{"note": "One more"}], "outputs": [{"desk": "claims"}]}


def parts(dataset):
    return [(e["input"], e["output"], e["metadata"]) for e in dataset]


@pytest.fixture
def cases(phoenix, name):
    return phoenix.datasets.create_dataset(
        name=name, dataframe=CASES, split_key="suite", dataset_description="Desks", **KEYS
    )


def test_a_dataframe_comes_back_by_name_and_by_id(phoenix, cases):
    assert (parts(cases), cases.description) == (PARTS, "Desks")
    assert all(e["id"] == e["node_id"] and e["source"] is None for e in cases)
    for identifier in (cases.name, cases.id):
        again = phoenix.datasets.get_dataset(dataset=identifier)
        assert (again.version_id, again.examples) == (cases.version_id, cases.examples)
    assert {d["name"]: d["example_count"] for d in phoenix.datasets.list()}[cases.name] == 3
    frame = cases.to_dataframe()
    assert (frame.index.nunique(), list(frame["output"])) == (3, [p[1] for p in PARTS])


def test_a_csv_file(phoenix, name, tmp_path):
    CASES.to_csv(path := tmp_path / "cases.csv", index=False)
    assert parts(phoenix.datasets.create_dataset(name=name, csv_file_path=path, **KEYS)) == PARTS


def test_dicts_keep_their_types(phoenix, name):
    given = {"parcel": {"kg": 1.5, "stops": [1, 2]}, "signed": None, "n": 2**70, "nul": "a\0b"}
    made = phoenix.datasets.create_dataset(
        name=name, inputs=[given], outputs=[{"insured": True}], metadata=[{"rank": 3}]
    )
    assert parts(made) == [(given, {"insured": True}, {"rank": 3})]


def test_prefixed_columns_nest_and_hold_structures(phoenix, name):
    frame = pd.DataFrame({"input.user.name": ["Ada"], "output.tags": ['["a", "b"]']})
    made = phoenix.datasets.create_dataset(
        name=name, dataframe=frame, input_keys=["input.user.name"], output_keys=["output.tags"]
    )
    assert parts(made) == [({"user": {"name": "Ada"}}, {"tags": ["a", "b"]}, {})]


def test_list_cells_and_gaps_in_a_dataframe(phoenix, name):
    frame = pd.DataFrame({"tags": [["a", "b"]], "score": [float("nan")], "in": [["x", "y"]]})
    made = phoenix.datasets.create_dataset(
        name=name, dataframe=frame, input_keys=["tags"], output_keys=["score"], split_key="in"
    )
    # The client sends a CSV file, in which a list is only its printed form.
    assert parts(made) == [({"tags": "['a', 'b']"}, {"score": ""}, {})]
    assert made.examples[0]["splits"] == ["x", "y"]


def test_appending_makes_a_version_and_keeps_the_old_one(phoenix, cases):
    grown = phoenix.datasets.add_examples_to_dataset(dataset=cases.name, **EXTRA)
    again = phoenix.datasets.add_examples_to_dataset(dataset=cases.name, **EXTRA)
    assert parts(grown) == [*PARTS, ({"note": "One more"}, {"desk": "claims"}, {})]
    assert (again.version_id, again.examples) == (grown.version_id, grown.examples)
    old = phoenix.datasets.get_dataset(dataset=cases.name, version_id=cases.version_id)
    assert old.examples == cases.examples
    versions = phoenix.datasets.get_dataset_versions(dataset=cases.name)
    assert [v["version_id"] for v in versions] == [grown.version_id, cases.version_id]


def test_creating_again_makes_the_dataset_equal_to_the_upload(phoenix, cases):
    smaller = phoenix.datasets.create_dataset(name=cases.name, dataframe=CASES[1:], **KEYS)
    assert smaller.examples == cases.examples[1:]


def test_splits_are_a_union_and_belong_to_the_version(phoenix, client, cases):
    def count(*splits, version=None):
        return len(phoenix.datasets.get_dataset(dataset=cases, splits=splits, version_id=version))

    client.datasets.edit(cases.name, cases.examples[0]["id"], splits=["deep"])
    assert (count("quick"), count("deep"), count("quick", "deep")) == (1, 2, 3)
    assert count("quick", version=cases.version_id) == 2
    with pytest.raises(HTTPStatusError, match="404"):
        count("quik")


def test_an_id_corrects_an_example(phoenix, name):
    def labelled(desk):
        return [{"id": "case-1", "input": {"note": "Wrong door"}, "output": {"desk": desk}}]

    draft = phoenix.datasets.create_dataset(name=name, examples=labelled(""))
    fixed = phoenix.datasets.add_examples_to_dataset(dataset=draft, examples=labelled("address"))
    assert [(e["id"], e["output"]) for e in fixed] == [("case-1", {"desk": "address"})]
    assert fixed.examples[0]["node_id"] == draft.examples[0]["node_id"] != "case-1"
    old = phoenix.datasets.get_dataset(dataset=draft, version_id=draft.version_id)
    assert old.examples[0]["output"] == {"desk": ""}


def test_failed_spans_are_linked_labelled_and_promoted_again(server, phoenix, project):
    failed = [span(attributes={"input.value": f"q{i}"}, error="boom", at=-i) for i in range(2)]
    server.send(request(project, *failed, span()))
    query = SpanQuery().where("status_code == 'ERROR'")
    frame = phoenix.spans.get_spans_dataframe(query=query, project_identifier=project)

    def append(desk):
        rows = pd.DataFrame({"q": frame["attributes.input.value"], "desk": desk, "in": frame.index})
        return phoenix.datasets.add_examples_to_dataset(
            dataset=project,
            dataframe=rows,
            input_keys=["q"],
            output_keys=["desk"],
            span_id_key="in",
        )

    blank, labelled, repeated = append(""), append("claims"), append("")
    assert [e["source"]["span_id"] for e in blank] == [s.span_id.hex() for s in failed]
    assert [e["output"] for e in blank] == [{"desk": ""}] * 2
    assert [e["output"] for e in labelled] == [{"desk": "claims"}] * 2
    assert repeated.version_id == labelled.version_id


def test_a_refused_upload_shows_its_reason(phoenix, name):
    twice = [{"id": "a", "input": {"n": n}, "output": {}} for n in range(2)]
    with pytest.raises(DatasetUploadError, match="Rows 1 and 2 have the same example id 'a'"):
        phoenix.datasets.create_dataset(name=name, examples=twice)
    with pytest.raises(ValueError, match="Dataset not found"):
        phoenix.datasets.get_dataset(dataset=name)
