"""Files that are within the size limit, and would still fill memory."""

import io
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from collector.errors import TooLargeError
from curation.datasets.content import input_hash
from curation.datasets.files.columns import ColumnChoice
from curation.datasets.files.reading import UploadedFile, read_file

MIB = 2**20


def parquet(column):
    out = io.BytesIO()
    options = {"store_schema": False, "dictionary_pagesize_limit": 64 * MIB}
    pq.write_table(pa.table({"q": column}), out, **options)
    return out.getvalue()


def repeated_text():
    return pa.DictionaryArray.from_arrays(pa.array([0] * 200), ["x" * MIB])


def workbook_of_one_text():
    out = io.BytesIO()
    rows = "".join(f'<row><c r="A{n}" t="s"><v>1</v></c></row>' for n in range(1, 201))
    with zipfile.ZipFile(out, "w") as book:
        book.writestr("xl/workbook.xml", "<workbook/>")
        book.writestr("xl/sharedStrings.xml", f"<sst><si/><si><t>{'x' * MIB}</t></si></sst>")
        book.writestr("xl/worksheets/sheet1.xml", f"<sheetData>{rows}</sheetData>")
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "limit"),
    [
        ("a.csv", lambda: b"q" + b"," * 5_000_001, "5,000,000 values"),
        ("a.csv", lambda: b"q\n" + b"x" * 32_000_001, "32,000,000 characters"),
        ("a.csv", lambda: b'q\n"' + (b"x" * MIB + b"\n") * 31, "32,000,000 characters"),
        ("a.json", lambda: b'[{"q":["%s"]}]' % (b"x" * 31 * MIB), "32,000,000 characters"),
        ("a.json", lambda: b"[" + b"{}," * 2_500_000 + b"{}]", "5,000,000 JSON values"),
        ("a.parquet", lambda: parquet(repeated_text()), "128 MiB"),
        ("a.parquet", lambda: parquet(pa.ListArray.from_arrays([0, 200], repeated_text())), "128"),
        (
            "a.parquet",
            lambda: parquet(pa.ListArray.from_arrays([0, 5_000_001], pa.nulls(5_000_001, "int8"))),
            "5,000,000 values",
        ),
        ("a.xlsx", workbook_of_one_text, "repeated texts"),
    ],
)
def test_a_file_that_unpacks_past_a_limit_is_refused(name, data, limit):
    with pytest.raises(TooLargeError, match=limit):
        read_file(UploadedFile(data(), name), ColumnChoice(["q"]), str)


def test_whitespace_in_a_long_input_does_not_change_its_hash():
    assert input_hash({"q": " a \n\t b" * 400_000}) == input_hash({"q": "a b " * 400_000})
    assert input_hash({"q": "a b " * 400_000}) != input_hash({"q": "a b " * 399_999 + "ab"})
