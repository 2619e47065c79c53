"""Reading files as people save them, and exports that import again unchanged."""

import csv
import datetime
import decimal
import gzip
import io
import itertools
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collector.errors import InvalidInputError, SpanmillError, TooLargeError
from curation.api.dataset_wire import example_node_id, example_ref
from curation.datasets.content import canonical, new_content
from curation.datasets.examples import EVERYTHING
from curation.datasets.exports.writing import export
from curation.datasets.files.columns import ColumnChoice
from curation.datasets.files.reading import UploadedFile, read_file
from curation.datasets.upload.rows import ParsedUpload, UploadRow

COLUMNS = ColumnChoice(["question"], ["answer"])
CLEAN = 'question,answer\n"Var är det, då?",007\nNA,\n'
EXPECTED = [
    ({"question": "Var är det, då?"}, {"answer": "007"}),
    ({"question": "NA"}, {"answer": ""}),
]
GRID = [["question", "answer"], ["Var är det, då?", "007"], ["NA", None]]
FIRST, SECOND = (json.dumps(input | output) for input, output in EXPECTED)


def read(name, data, columns=COLUMNS, **options):
    data = data.encode() if isinstance(data, str) else data
    rows = read_file(UploadedFile(data, name, **options), columns, example_ref).rows
    return [(row.content.input, row.content.output) for row in rows]


def workbook(*grids, merge=None, cell=None):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for grid in grids:
        sheet = book.create_sheet()
        for row in grid:
            sheet.append(row)
    if merge:
        sheet.merge_cells(merge)
    if cell:
        sheet[cell] = "stray"
    book.save(out)
    return out.getvalue()


def parquet(columns):
    pq.write_table(pa.table(columns), out := io.BytesIO())
    return out.getvalue()


SAVED_FORMS = {
    "clean.csv": CLEAN,
    "bom.CSV": CLEAN.encode("utf-8-sig"),
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "zipped.csv.gz": gzip.compress(CLEAN.encode()),
    "semicolons.csv": "question;answer\nVar är det, då?;007\nNA;\n",
    "sep-line.csv": "sep=;\nquestion;answer\nVar är det, då?;007\nNA;\n",
    "unicode.txt": "question\tanswer\nVar är det, då?\t007\nNA\t\n".encode("utf-16"),
    "tabs.tsv": "question\tanswer\nVar är det, då?\t007\nNA\t\n",
    "title.csv": "Cases, March\n\nExported by,Ada\n" + CLEAN,
    "empty-rows.csv": "\n" + CLEAN.replace("NA", "\n,\n  \nNA") + ",,\n\n",
    "header-case.csv": CLEAN.replace("question,answer", " Question ,ANSWER"),
    "typed.csv": 'question, answer\n"Var är det, då?", 007\nNA, \n',
    "trailing.csv": CLEAN.replace("\n", ",\n"),
    "index.csv": ',question,answer\n0,"Var är det, då?",007\n1,NA,\n',
    "units.csv": 'question,answer,cost\n,,EUR\n"Var är det, då?",007,1\nNA,,2\n',
    "array.json": f"[{FIRST},\n{SECOND}]",
    "wrapped.json": f'{{"count": 2, "data": [{FIRST}, {SECOND}]}}',
    "lines.json": f"{FIRST}\n{SECOND}",
    "lines.jsonl": f"\ufeff{FIRST}\r\n\r\n{SECOND}\r\n",
    "plain.xlsx": workbook(GRID),
    "title.xlsx": workbook([["Read me"]], [["Cases"], [], *([None, *row] for row in GRID)]),
}


@pytest.mark.parametrize("name", SAVED_FORMS)
def test_a_file_reads_the_same_however_it_was_saved(name):
    assert read(name, SAVED_FORMS[name]) == EXPECTED


BROKEN = {
    "empty.csv": ("\n", "is empty"),
    "header.csv": ("question,answer\n", "no rows"),
    "comma.csv": (CLEAN + "a, b,c\n", "Row 4 has 3 cells"),
    "comma-then-blank.csv": (CLEAN + "a, b,\n", "Row 4 has 3 cells"),
    "total.csv": (CLEAN + "Total,\n", "Row 4 looks like a total"),
    "no-input.csv": ("question,answer\n,a\n,b\n", "blank in every row"),
    "cut.csv": (CLEAN + "only half", "Row 4 has 1 cell,"),
    "open-quote.csv": (CLEAN + '"never,closed\nx,y\n', "Row 4 has a quote"),
    "inner-quote.csv": (CLEAN + '"a "b" c",d\n', "Row 4 has a quote"),
    "cp1252.csv": (CLEAN.encode("cp1252"), "Line 2 is not UTF-8.*name its encoding"),
    "typo.csv": ("qestion;answer\na;b\n", "no column 'question'. Did you mean 'qestion'"),
    "twice.csv": ("question,answer,answer\na,b,c\n", "Row 2: .*two columns have this name"),
    "cases.csv": ("Question,QUESTION,answer\na,b,c\n", "could be any of"),
    "broken.jsonl": (f'{FIRST}\n{{"question": }}\n', "starts on line 2"),
    "scalar.jsonl": (f"{FIRST}\n\n7\n", "Row 3 is not a JSON object"),
    "lacking.json": (f'[{FIRST}, {{"answer": 1}}]', "Row 2: It has no 'question'"),
    "columns.json": ('{"question": {"0": "a"}, "answer": {"0": "b"}}', "column by column"),
    "error.xlsx": (workbook([*GRID, ["a", "#DIV/0!"]]), "Row 4: .*#DIV/0!"),
    "sheets.xlsx": (workbook(GRID, GRID), "Sheet1.*Sheet2.*Name the sheet"),
    "text.xlsx": (CLEAN, "cannot be read as an xlsx"),
    "cut.parquet": (parquet({"question": ["a"]})[:-9], "cannot be read as Parquet"),
    "cut.csv.gz": (gzip.compress(CLEAN.encode())[:-9], "damaged"),
    "notes.docx": (CLEAN, "not a known kind of file"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_or_ambiguous_file_is_explained(name):
    data, message = BROKEN[name]
    with pytest.raises(SpanmillError, match=message):
        read(name, data)


def test_options_settle_what_is_ambiguous():
    assert read("a.csv", CLEAN.encode("cp1252"), encoding="cp1252") == EXPECTED
    assert read("a.xlsx", workbook(GRID[:2], GRID), sheet="Sheet2") == EXPECTED
    assert read("stdin", CLEAN, format="csv") == EXPECTED


def test_a_value_is_not_taken_for_the_header():
    with pytest.raises(InvalidInputError, match=r"Say which columns .* 'kind', 'text'"):
        read("a.csv", "kind,text\ninput,hello\noutput,bye\n", ColumnChoice())


def test_a_column_can_be_added_beside_a_whole_section():
    data = 'input:json,input.b,output:json,output.queue\n"{""a"": 1}",x,,billing\n'
    assert read("a.csv", data, ColumnChoice()) == [({"a": 1, "b": "x"}, {"queue": "billing"})]


def test_what_was_left_out_is_reported():
    _, notes, _ = read_file(
        UploadedFile(b"Title\nquestion,answer,x\na,b,c", "a.csv"), COLUMNS, example_ref
    )
    assert "header is in row 2" in notes[0]
    assert "left out: 'x'" in notes[1]


def test_spreadsheet_cells_become_their_text():
    cells = [12, 0.1 + 0.2, True, datetime.date(2024, 3, 1), 4915112345678]
    data = workbook([GRID[0], *([cell, "x"] for cell in cells)], merge="B2:B6")
    texts = ["12", "0.3", "TRUE", "2024-03-01", "4915112345678"]
    assert read("a.xlsx", data) == [({"question": text}, {"answer": "x"}) for text in texts]


def test_parquet_keeps_its_types():
    values = {
        "list": pa.array([["a", "b"]]),
        "big": pa.array([2**63 - 1]),
        "nan": pa.array([float("nan")]),
        "price": pa.array([decimal.Decimal("1.50")]),
        "at": pa.array([1], pa.timestamp("ns")),
        "map": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())),
    }
    [(input, _)] = read("a.parquet", parquet(values), ColumnChoice(list(values)))
    at = "1970-01-01T00:00:00.000000001"
    assert list(input.values()) == [["a", "b"], 2**63 - 1, None, 1.5, at, {"k": 1}]


def test_small_files_that_would_fill_memory_are_refused():
    with pytest.raises(TooLargeError, match="10,000,000 cells"):
        read("a.xlsx", workbook(GRID, cell="XFD1048576"))
    with pytest.raises(TooLargeError, match="1,000 columns"):
        read("a.json", json.dumps([{f"input.{i}": 1} for i in range(1_001)]), ColumnChoice())
    with pytest.raises(TooLargeError, match="500,000 rows"):
        read("a.parquet", parquet({"question": pa.nulls(1_000_001)}))


def exported(datasets, version, kind):
    export(datasets.examples, version, EVERYTHING, kind, example_node_id, out := io.BytesIO())
    return out.getvalue()


def test_a_csv_export_is_easy_to_label_and_holds_no_formula(datasets, name):
    rows = [
        UploadRow(
            1, new_content({"q": "=1+1", "n": -3}, {"a": "@x"}, {}, key="+k"), "1234567890e12345"
        ),
        UploadRow(2, new_content({"q": "b", "n": "7"}, {}, {}, key="k2", splits=["test"])),
    ]
    text = exported(datasets, datasets.upload(name, ParsedUpload(rows)).version, "csv").decode(
        "utf-8-sig"
    )
    assert [row[:-1] for row in csv.reader(io.StringIO(text))] == [
        [
            "id",
            "input.q",
            "input.n:json",
            "output.a:json",
            "metadata:json",
            "splits",
            "span_id",
            "review",
        ],
        ["'+k", "'=1+1", "-3", "'@x", "", "", "0x1234567890e12345", ""],
        ["k2", "b", '"7"', "", "", "test", "", ""],
    ]
    labelled = text.replace('"""7""",', '"""7""",billing')
    change = datasets.upload(
        name, read_file(UploadedFile(labelled.encode(), "a.csv"), ColumnChoice(), str)
    )
    assert (change.added, change.updated) == (0, 1)
    assert datasets.examples.get(change.version, "k2").output == {"a": "billing"}


TRICKY = ["", " ", "007", "7", "null", "=A1", "'=A1", '"x"', "[1]", "{", "a\r\nb", "\0", "a,b;c"]
TEXTS = st.sampled_from(TRICKY) | st.text(max_size=5)
SCALARS = TEXTS | st.none() | st.booleans() | st.integers() | st.floats()
KEYS = st.sampled_from(["a", "A", "a b", "a_b", "input", "id"]) | st.sampled_from(["a.b", *TRICKY])
SECTIONS = st.dictionaries(KEYS, SCALARS | st.lists(SCALARS, max_size=2), max_size=2)
NAMES = st.sampled_from(["x", " x", "-x", "'-x", "[x]", "007", "a,b"])
EXAMPLES = st.tuples(SECTIONS, SECTIONS, SECTIONS, st.none() | NAMES, st.lists(NAMES, max_size=2))
NUMBERS = itertools.count()


@settings(max_examples=60)
@given(st.lists(EXAMPLES, min_size=1, max_size=3, unique_by=lambda example: example[3]))
def test_an_export_imports_again_unchanged(datasets, examples):
    def held(version):
        return [
            (
                e.key,
                e.splits,
                e.source,
                *map(canonical, (e.input_json, e.output_json, e.metadata_json)),
            )
            for e in datasets.examples.page(version)
        ]

    rows = [
        UploadRow(i, new_content(*sections, key=key, splits=splits), f"{i:016x}" if i else None)
        for i, (*sections, key, splits) in enumerate(examples)
    ]
    version = datasets.upload(f"exported-{next(NUMBERS)}", ParsedUpload(rows)).version
    for kind in ("jsonl", "csv", "parquet"):
        file = UploadedFile(exported(datasets, version, kind), f"a.{kind}")
        again = read_file(file, ColumnChoice(), example_ref)
        assert not any("left out" in note for note in again.notes)
        assert datasets.upload(version.dataset_id, again, "update").version == version
        assert held(datasets.upload(f"copy-{next(NUMBERS)}", again).version) == held(version)


@settings(max_examples=150)
@given(st.sampled_from(sorted(SAVED_FORMS)), st.integers(0, 5_000), st.binary(max_size=3))
def test_a_damaged_file_is_read_or_refused_but_never_a_crash(name, place, junk):
    data = SAVED_FORMS[name]
    data = data.encode() if isinstance(data, str) else data
    place %= len(data)
    try:
        assert read(name, data[:place] + junk + data[place + len(junk) :])
    except SpanmillError as error:
        assert str(error)
