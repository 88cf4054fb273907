"""Asks for the cells of a manual's tables. It changes their values, or cuts the tables as a careless chunker does."""

import random
import re
from collections.abc import Iterator
from dataclasses import replace

from bench.planting import Case, Fault, Section

_TABLE = re.compile(r"(?:^(?P<lead>.{1,40}):\n\n)?^(?P<head>\|.*)\n\|[-:| ]+\n(?P<rows>(?:\|.*\n?)+)", re.MULTILINE)
_FORMS = (
    "What is the {column} of {key}?",
    "{subject}: what is the {column} for {key}?",
    "{subject}: which {column} is listed for each {kind}?",
)
FACT_WORDS = 8
_VALUE = re.compile(r"(\d+(?:\.\d+)?) ?[A-Za-z°][\w/°]{0,4}(?![\w.])")


def split_tables(sections: list[Section], chance: random.Random) -> Iterator[Fault]:
    """A cut after every few rows, and a fault for each row that it parts from its header."""
    for section in sections:
        step, title = chance.randint(1, 4), chance.choice(["", section.title])
        cuts = [0]
        cases: list[Case] = []
        for table in _TABLE.finditer(section.text):
            subject = table["lead"] or section.title.rpartition(" > ")[2]
            for place, row in list(enumerate(re.finditer(r".+", table["rows"])))[step:]:
                cuts += [table.start("rows") + row.start()] if place % step == 0 else []
                if asked := _ask_for(_cells(table["head"]), _cells(row[0]), subject, chance):
                    cases.append(Case(section, row[0], *asked, suffix=f"-row{len(cases)}"))
        texts = [section.text[start:end] for start, end in zip(cuts, [*cuts[1:], None], strict=True)]
        parts = [Section(f"{section.id}-{n}", title if n else section.title, text) for n, text in enumerate(texts)]
        yield from (Fault("split a table", "chunking", case, parts) for case in cases)


def change_cells(sections: list[Section], chance: random.Random) -> Iterator[Fault]:
    """A new number in every second row that has a value. The query expects the bare value, as it was."""
    for section in sections:
        cases: list[Case] = []
        text = section.text
        for table in _TABLE.finditer(section.text):
            subject, head = table["lead"] or section.title.rpartition(" > ")[2], _cells(table["head"])
            for row in table["rows"].splitlines()[1::2]:
                key, *cells = _cells(row)
                found = zip(head[1:], map(_VALUE.match, cells), strict=False)
                if not key or not (values := [(column, value) for column, value in found if value]):
                    continue
                column, value = chance.choice(values)
                query = chance.choice(_FORMS[:2]).format(subject=subject, column=column or "value", key=key)
                cases.append(Case(section, row, value[0], query, suffix=f"-cell{len(cases)}"))
                new = value.string.replace(value[1], f"{float(value[1]) + chance.randint(2, 9):g}", 1)
                text = text.replace(row, row.replace(f"| {value.string} |", f"| {new} |", 1))
        yield from (
            Fault("change a table's cell", "wrong_expectation", one, [replace(section, text=text)]) for one in cases
        )


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in row.strip("|").split("|")]


def _ask_for(head: list[str], row: list[str], subject: str, chance: random.Random) -> tuple[str, str] | None:
    """A fact and a query. A tick or a dash is no fact."""
    filled = [(column, cell) for column, cell in zip(head[1:], row[1:], strict=False) if column and len(cell) > 2]
    if not filled:
        return None
    column, cell = chance.choice(filled)
    fact = " ".join(cell.partition(" (")[0].split()[:FACT_WORDS])
    return fact, chance.choice(_FORMS).format(subject=subject, column=column, kind=head[0], key=row[0].rstrip("."))
