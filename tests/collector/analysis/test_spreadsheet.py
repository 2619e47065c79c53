import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector.analysis.spreadsheet import escape, unescape


@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx", "  =A1", "＝1", "'=1"])
def test_what_could_be_a_formula_gets_an_apostrophe(cell):
    assert escape(cell) == f"'{cell}"


@pytest.mark.parametrize("cell", ["", "plain", "a=b", "-5", "+1.5e-3", "'tis"])
def test_other_cells_are_untouched(cell):
    assert escape(cell) == cell == unescape(cell)


@given(st.text("'=-+@ \t5.a", max_size=6))
def test_unescape_is_the_exact_inverse(cell):
    assert unescape(escape(cell)) == cell
