"""Uploads into a dataset that people are working on."""

import csv
import io
import json

import openpyxl
import pytest

from spanmill import RequestError

ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "When?"}]


def reply(text):
    return {"messages": [{"role": "assistant", "content": text}]}


@pytest.fixture
def upload(client, name, tmp_path):
    def rows(*rows, preview=False, **options):
        with (path := tmp_path / "rows.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        send = client.datasets.preview_import if preview else client.datasets.import_file
        return send(name, path, **options)

    return rows


@pytest.fixture
def sheet(client, name):
    """A CSV export of the examples a, b and c, as rows by id, under the row `id`."""
    examples = [
        {"id": key, "input": {"q": key}, "output": {"a": "old"}, "metadata": {"x": "1", "y": "1"}}
        for key in "abc"
    ]
    client.datasets.add(name, examples)
    return exported_rows(client, name)


def exported_rows(client, name):
    client.datasets.export(name, out := io.BytesIO(), "csv")
    return {row[0]: row for row in csv.reader(io.StringIO(out.getvalue().decode("utf-8-sig")))}


def put(sheet, key, column, text):
    sheet[key][sheet["id"].index(column)] = text


def held(client, name, part):
    return [example[part] for example in client.datasets.examples(name)]


@pytest.mark.parametrize("action", ["append", "update"])
def test_only_cells_changed_since_the_export_apply(client, name, sheet, upload, action):
    client.datasets.review(name, "correct", "a", output={"a": "corrected"})
    client.datasets.edit(name, "b", metadata={"x": "app", "y": "1"})
    client.datasets.remove(name, "c")
    put(sheet, "b", "output.a", "typed")
    put(sheet, "b", "metadata.y", "file")
    done = upload(*sheet.values(), action=action)
    assert held(client, name, "output") == [{"a": "corrected"}, {"a": "typed"}]
    assert held(client, name, "metadata")[1] == {"x": "app", "y": "file"}
    assert "since the export are kept: 3 rows (2, 3, 4)" in done["notes"][0]
    assert upload(*sheet.values(), action=action)["version_id"] == done["version_id"]


def test_labels_that_a_file_replaces_or_cannot_clear_are_reported(client, name, sheet, upload):
    client.datasets.review(name, "correct", "a", output={"a": "corrected"})
    put(sheet, "a", "exported_from", "")
    put(sheet, "b", "output.a", "")
    put(sheet, "c", "output.a", "typed")
    assert upload(*sheet.values())["notes"] == [
        "The file's output replaces one that was reviewed: 1 row (2).",
        "An upload never takes a label away, so reopen or edit the example instead: 1 row (3).",
    ]
    assert held(client, name, "output") == [{"a": "old"}, {"a": "old"}, {"a": "typed"}]
    assert upload(sheet["id"], sheet["c"])["notes"] == []


def test_an_old_export_brings_back_what_a_replacing_upload_removed(client, name, sheet, upload):
    client.datasets.review(name, "correct", "a", output={"a": "corrected"})
    upload(["input"], ["wrong file"], action="update")
    upload(*sheet.values(), action="update")
    assert held(client, name, "output") == [{"a": "corrected"}, {"a": "old"}, {"a": "old"}]


@pytest.mark.parametrize(("column", "text"), [("output.a", "typed"), ("review", "rejected")])
def test_a_real_clash_is_reported_and_nothing_is_saved(client, name, sheet, upload, column, text):
    client.datasets.review(name, "correct", "a", output={"a": "corrected"}, reviewer="Ann")
    put(sheet, "a", column, text)
    put(sheet, "b", "output.a", "typed")
    clash = r"\(row 2: (output.a|the review), corrected by Ann\)"
    with pytest.raises(RequestError, match=clash) as refusal:
        upload(*sheet.values())
    assert (refusal.value.status, held(client, name, "output")[1]) == (409, {"a": "old"})
    put(sheet, "a", "exported_from", "")
    upload(*sheet.values())
    assert {"a": "corrected"} not in held(client, name, "output")


@pytest.mark.parametrize("other", [{}, reply("Monday.")])
@pytest.mark.parametrize("answer", ["Friday.", "42", "[1] See the policy"])
def test_a_plain_answer_to_a_chat_becomes_an_assistant_message(client, name, upload, other, answer):
    chats = [
        {"id": k, "input": {"messages": ASKED}, "output": o}
        for k, o in zip("ab", ({}, other), strict=True)
    ]
    client.datasets.add(name, chats)
    sheet = exported_rows(client, name)
    put(sheet, "a", "output.messages:json" if other else "output:json", answer)
    upload(*sheet.values())
    assert held(client, name, "output") == [reply(answer), other]


@pytest.mark.parametrize("cell", [json.dumps(ASKED), repr(ASKED), json.dumps({"messages": ASKED})])
def test_another_tools_export_keeps_its_structure(client, name, upload, cell):
    foreign_id = "00000000-0000-4000-8000-000000000001"
    done = upload(
        ["name", "input", "output", "metadata", "span_id"],
        ["root", cell, "Friday.", '{"note": "late"}', foreign_id],
        ["root", "[1] Hi", "Hello", "", "a" * 16],
    )
    assert (done["num_created_examples"], done["num_bad_span_ids"]) == (2, 1)
    assert "Not linked" in done["notes"][-1]
    assert held(client, name, "input") == [{"messages": ASKED}, {"input": "[1] Hi"}]
    assert held(client, name, "metadata")[0] == {"note": "late"}
    assert held(client, name, "span_count") == [0, 1]
    client.datasets.export(name, out := io.BytesIO(), "openai")
    line = json.loads(out.getvalue().splitlines()[0])
    assert line["messages"] == ASKED + reply("Friday.")["messages"]


@pytest.mark.parametrize("by", [{"match": ["question"]}, {"example_id": "question"}])
def test_a_fixed_answer_and_another_spelling_update_the_example(client, name, upload, by):
    columns = {"inputs": ["Question"], "outputs": ["Answer"]}
    upload(["Question", "Answer"], ["Zip?", "7"], ["Day?", "Friday"], **columns)
    fixed = ["question", "answer"], ["Zip?", "007"], ["Day?", "Friday"]
    columns = {"inputs": ["question"], "outputs": ["answer"]}
    assert "same input: 1 row (2)" in upload(*fixed, preview=True, **columns)["notes"][0]
    upload(*fixed, **by, **columns)
    assert held(client, name, "output") == [{"Answer": "007"}, {"Answer": "Friday"}]


def test_a_preview_changes_nothing_and_guards_the_upload(client, name, sheet, upload):
    rows = ["id", "input.q", "output.a"], ["a", "a", "new"], ["d", "d", "new"]
    preview = upload(*rows, preview=True, action="update")
    shown = [(e["change"], e["input"], e["new_output"]) for e in preview["examples"]]
    assert shown == [
        ("removed", "b", ""),
        ("removed", "c", ""),
        ("updated", "a", "new"),
        ("added", "d", "new"),
    ]
    assert client.datasets.get(name)["version_id"] == preview["base_version"]
    client.datasets.add(name, [{"input": {"q": "arrived later"}}])
    with pytest.raises(RequestError, match="changed after v1"):
        upload(*rows, action="update", base_version=preview["base_version"])


def test_a_free_text_review_column_and_blank_inputs_are_reported(upload):
    done = upload(["input", "output", "Review"], ["a", "b", "Looks fine"], ["", "c", ""])
    assert done["notes"] == [
        "These columns were left out: 'Review'.",
        "The input is blank in 1 row (3).",
    ]


def test_a_workbook_shows_its_columns_and_reports_hidden_rows(server, client, name, tmp_path):
    book = openpyxl.Workbook()
    for row in (["Cases"], ["Question", "Price, net"], ["a", 1], ["b", 2]):
        book.active.append(row)
    book.active.row_dimensions[4].hidden = True
    book.save(path := tmp_path / "cases.xlsx")
    files = {"file": (path.name, path.read_bytes())}
    assert server.http.post("/v1/datasets/upload/columns", files=files).json()["data"] == {
        "columns": [{"name": "Question", "role": "input"}, {"name": "Price, net", "role": None}],
        "rows": [["a", "1"], ["b", "2"]],
        "sheets": ["Sheet"],
    }
    done = client.datasets.import_file(name, path, inputs=["Question"], outputs=["Price, net"])
    assert "Hidden or filtered out in the sheet, but read: 1 row (4)." in done["notes"]


def test_adding_an_example_never_changes_another(server, client, name, sheet):
    def add(input):
        body = {"input": input, "output": {"a": "new"}, "splits": ["test"]}
        return server.http.post(f"/v1/datasets/{name}/examples", json=body).status_code

    assert [add({"q": "a"}), add({"q": " "}), add({"q": "d"})] == [409, 422, 200]
    assert held(client, name, "splits") == [[], [], [], ["test"]]
    with pytest.raises(RequestError, match="needs an input"):
        client.datasets.edit(name, "a", input={})


@pytest.mark.parametrize("reviewer", [None, "Ann"])
def test_a_cell_of_ones_own_upload_can_be_fixed(client, name, sheet, upload, reviewer):
    put(sheet, "a", "output.a", "tpyo")
    put(sheet, "b", "output.a", "typed")
    put(sheet, "c", "output.a", "typed")
    upload(*sheet.values(), reviewer=reviewer)
    client.datasets.review(name, "correct", "b", output={"a": "Bob's"}, reviewer="Bob")
    put(sheet, "a", "output.a", "typo")
    put(sheet, "c", "review", "rejected")
    assert upload(*sheet.values(), reviewer=reviewer, preview=True)["examples"]
    notes = upload(*sheet.values(), reviewer=reviewer)["notes"]
    assert "The file replaces what an earlier upload of it gave: 2 rows (2, 4)." in notes
    assert held(client, name, "output") == [{"a": "typo"}, {"a": "Bob's"}]

    put(sheet, "b", "output.a", "retyped")
    with pytest.raises(RequestError, match=r"\(row 3: output.a, corrected by Bob\)"):
        upload(*sheet.values(), reviewer=reviewer)


@pytest.mark.parametrize(
    ("first", "second"),
    [({"reviewer": "Ann"}, {"reviewer": "Bob"}), ({"message": "Uploaded other.csv"}, {})],
)
def test_a_cell_of_someone_elses_upload_clashes(sheet, upload, first, second):
    put(sheet, "a", "output.a", "one")
    upload(*sheet.values(), **first)
    put(sheet, "a", "output.a", "another")
    with pytest.raises(RequestError, match=r"row 2: output\.a"):
        upload(*sheet.values(), **second)
