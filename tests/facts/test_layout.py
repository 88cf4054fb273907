from hypothesis import given
from hypothesis import strategies as st

from facts.layout import Piece, blocks


def test_a_table_becomes_cells_and_keeps_its_marks():
    pieces = [
        Piece("Torques:\n\n| Part | Torque |\n|---|---|\n| "),
        Piece("A\\|B | 27 Nm", "met"),
        Piece(" |\n| C | 1"),
    ]
    lead_in, table = blocks(pieces)
    assert lead_in.pieces == [Piece("Torques:")]
    cells = [["".join(piece.text for piece in cell) for cell in row] for row in table.rows]
    assert cells == [["Part", "Torque"], ["A|B", "27 Nm"], ["C", "1"]]
    assert [piece.text for cell in table.rows[1] for piece in cell if piece.mark] == ["A|B", "27 Nm"]


TEXTS = st.lists(st.sampled_from(["|", "\n", "\n|---|\n", "a", "b", " ", "\\|", "\r"]), max_size=10).map("".join)


@given(st.lists(st.builds(Piece, TEXTS, st.sampled_from(["", "met", "missed"])), max_size=5))
def test_no_word_is_lost_and_each_keeps_its_mark(given):
    def letters(pieces):
        return [(letter, piece.mark) for piece in pieces for letter in piece.text if letter.isalpha()]

    cells = [cell for one in blocks(given) for cell in (one.pieces, *(cell for row in one.rows for cell in row))]
    assert letters(piece for cell in cells for piece in cell) == letters(given)
