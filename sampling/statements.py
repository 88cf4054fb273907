"""A chunk as statements: its sentences, and its table rows with their header."""

import re
from dataclasses import dataclass
from functools import lru_cache

import facts

_CELL_WALL = re.compile(r"(?<!\\)\|")
_UNDER_HEADER = re.compile(r"\|[:| ]*-[-:| ]*")


@dataclass(frozen=True)
class Statement:
    text: str
    # The line that ends in a colon, above its list or table.
    lead_in: str = ""
    # Only a table's row has one. That of a table with two columns may be blank in both.
    header: str = ""
    is_step: bool = False

    @property
    def in_context(self) -> str:
        """As Markdown that can be read alone."""
        return "\n".join(filter(None, [self.lead_in, self.header, self.header and "|---|", self.text]))


def cells(row: str) -> list[str]:
    return [cell.strip().replace("\\|", "|") for cell in _CELL_WALL.split(row.strip())[1:-1]]


@lru_cache(maxsize=4096)
def statements(text: str) -> tuple[Statement, ...]:
    found: list[Statement] = []
    lead_in = header = ""
    for block in text.split("\n\n"):
        lines = block.splitlines()
        if len(lines) > 2 and _UNDER_HEADER.fullmatch(lines[1].strip()):
            header, _, *rows = lines
            found += [Statement(row, lead_in, header) for row in rows]
        else:
            is_steps = bool(re.match(r"\d+[.)] ", block))
            spans = [sentence.span for sentence in facts.read(block).sentences]
            found += [Statement(" ".join(block[a:b].split()), lead_in, is_step=is_steps) for a, b in spans]
        lead_in = block if block.endswith(":") and len(lines) == 1 else ""
    return tuple(found)


def states(fact: str | tuple[str, ...], text: str, question: str) -> bool:
    return facts.check_fact(fact, _read(text), query=question).met


@lru_cache(maxsize=4096)
def terms(text: str) -> frozenset[str]:
    return frozenset(facts.terms(text))


@lru_cache(maxsize=4096)
def quantities(text: str) -> tuple[facts.Quantity, ...]:
    return tuple(facts.quantities(_read(text)))


_read = lru_cache(maxsize=1024)(facts.read)
