import csv
import io
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tondo.reporting.tables import Column, Table, as_csv, as_latex, as_markdown

NAMES = st.text("ab1 =+-@<>&;%|_*`[]()!\\{}$#~^\"',", min_size=1).map(str.strip).filter(bool)


def table_of(*names):
    rows = [[name, -0.5 * number] for number, name in enumerate(names)]
    return Table("t", "Title", "Note.", [Column("Name"), Column("Error", ".1f", "lower")], [rows])


@given(NAMES)
@example("<b>a_b&c%|")
@example("[a](b) **c** &amp; \\|")
def test_a_markdown_reader_sees_the_name_as_plain_text(name):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(as_markdown(table_of(name)))
    cells = [tokens[at + 1].children for at, token in enumerate(tokens) if token.type == "td_open"]
    assert [[(part.type, part.content) for part in cell] for cell in cells] == [[("text", name)], [("text", "−0.0")]]


@given(NAMES)
@example("=1+1")
def test_a_spreadsheet_gets_no_formula_but_keeps_negative_numbers(name):
    _, (first, _), (_, number) = csv.reader(io.StringIO(as_csv(table_of(name, "b"))))
    assert first == ("'" if name[0] in "=+-@" else "") + name
    assert float(number) == -0.5


@given(NAMES)
@example("[1] <b>a_b&c%|")
def test_latex_is_left_nothing_to_act_on(name):
    row = as_latex(table_of(name)).split("\\midrule\n")[1].split(" & $-$")[0]
    harmless = r"\\[#$%&_{}]|\\text(backslash|ascii\w+|bar|less|greater)\{\}|\{[][*'-]\}|\{\\ttfamily\\char34\}"
    plain, replaced = re.subn(harmless, "", row)
    assert not set(plain) & set("\\{}$&#%_~^<>|[*")
    assert len(plain) + replaced == len(name)


@pytest.mark.parametrize("write", [as_markdown, as_latex])
def test_a_line_break_does_not_end_a_row_and_only_the_best_is_bold(write):
    text = write(table_of("a\nb", "c"))
    assert len(text.splitlines()) == len(write(table_of("a", "c")).splitlines())
    assert re.findall(r"(?:\*\*|textbf\{).{1,3}0\.(\d)", text) == ["5"]
