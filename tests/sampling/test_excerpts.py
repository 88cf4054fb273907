import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals.highlights import Piece
from sampling.excerpts import blocks, readable


def test_a_table_becomes_cells_and_keeps_its_marks():
    pieces = [
        Piece("Torques:\n\n| Part | Torque |\n|---|---|\n| "),
        Piece("A\\|B | 27 Nm", "met"),
        Piece(" |\n| C | 1"),
    ]
    lead_in, table = blocks(pieces)
    assert lead_in.pieces == [Piece("Torques:")]
    cells = [["".join(piece.text for piece in cell).strip() for cell in row] for row in table.rows]
    assert cells == [["Part", "Torque"], ["A|B", "27 Nm"], ["C", "1"]]
    assert [piece.text.strip() for cell in table.rows[1] for piece in cell if piece.mark] == ["A|B", "27 Nm"]


@given(st.lists(st.sampled_from(["|", "\n", "\n|---|\n", "a", "b", " ", "\\|", "\r"]), max_size=30).map("".join))
def test_no_word_is_lost(text):
    made = blocks([Piece(text)])
    pieces = [piece for one in made for cell in (one.pieces, *(c for row in one.rows for c in row)) for piece in cell]
    assert [c for piece in pieces for c in piece.text if c.isalpha()] == [c for c in text if c.isalpha()]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ('{"answer": "2 L\\nNo more", "cited": [{"page": 1.50}], "x": null}', "answer: 2 L\nNo more\ncited page: 1.50"),
        ('```json\n["a", "b"]\n```', "a\nb"),
        *((text, text) for text in ("[1] See the manual", "12", "{}", "[" * 5000)),
    ],
    ids=range(6),
)
def test_json_becomes_lines(text, shown):
    assert readable(text) == shown
