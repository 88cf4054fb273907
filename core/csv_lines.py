"""Writes CSV whose cells stay text in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator

# A spreadsheet runs a cell that starts like this. Export puts an apostrophe in front, and import takes one away.
FORMULA = re.compile(r"'*[=+\-@＝＋－＠]")


def csv_lines(headings: Iterable[str], rows: Iterable[Iterable[str]], separator: str = ",") -> Iterator[str]:
    # Without the byte-order mark, Excel doesn't read it as UTF-8.
    yield "\ufeff" + separator.join(headings) + "\r\n"
    for row in rows:
        line = io.StringIO()
        # Quoting all keeps "a;=b" in one cell where the spreadsheet splits on semicolons too.
        writer = csv.writer(line, delimiter=separator, quoting=csv.QUOTE_ALL)
        writer.writerow("'" + cell if FORMULA.match(cell) else cell for cell in row)
        yield line.getvalue()
