"""Every value that a chunk gives, with the words that say what it is for: its sentence, or its row and column."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from facts import Quantity
from facts.verdicts import Span
from knowledge.fact_locations import quantities, read, terms

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_BEFORE_UNIT = re.compile(r"(?<=\d)( ?)(?=[^\W\d]|°)")
# Two sentences are the same statement if, apart from their numbers, they share this much of their terms.
SAME_STATEMENT = 0.8


@dataclass(frozen=True)
class Mention:
    value: Quantity
    quote: str  # the sentence or row
    about: str  # the quote, with its column's name or the line that leads in to it
    label: str  # a row's first filled cell; empty in prose


def mentions(text: str, dimension: str) -> Iterator[Mention]:
    values = [value for value in quantities(text) if value.dimension == dimension]
    for sentence in read(text).sentences if values else ():
        quote = text[slice(*sentence.span)]
        lead_in = text[slice(*sentence.parent.span)] if sentence.parent else ""
        for value in (value for value in values if sentence.start <= value.span[0] < sentence.end):
            column = label = ""
            if sentence.is_row:
                at = text.count("|", sentence.start, value.span[0])
                label = next((cell for cell in quote.split("|")[:at] if cell.strip()), "")
                names = text[slice(*sentence.header.span)].split("|") if sentence.header else []
                column = " ".join([*names[1:2], *names[at : at + 1]])
            yield Mention(value, quote, f"{lead_in} {column} {quote}", label)


def rows_like(text: str, fact: str) -> Iterator[tuple[Span, str, str]]:
    """Where a table has the fact's words with any numbers, as “33 AWG” for “28 AWG”: the span, row and label."""
    words = _NUMBER.split(fact)
    if len(words) < 2 or not any(map(str.isalpha, fact)):
        return
    pattern = re.compile(rf"(?<![\w.]){_NUMBER.pattern.join(map(re.escape, words))}(?!\w)", re.IGNORECASE)
    for row in (sentence for sentence in read(text).sentences if sentence.is_row):
        for found in pattern.finditer(text, *row.span):
            cells = text[row.start : found.start()].split("|")[:-1]
            yield found.span(), text[slice(*row.span)], next((cell for cell in cells if cell.strip()), "")


def is_same_statement(one: str, other: str) -> bool:
    """Whether two sentences or rows differ in little but their numbers. “M6” and “M8” are names, and must be equal."""
    ours, theirs = (
        {term for term in terms(text) if not term[0].isdigit()} if _NUMBER.search(text) else set()
        for text in (one, other)
    )
    return bool(ours & theirs) and len(ours & theirs) >= SAME_STATEMENT * len(ours | theirs)


def respelled(fact: str) -> str:
    """“0.8 A” as “0.8A”, and the reverse. Keyword search takes them for different words."""
    return _BEFORE_UNIT.sub(lambda space: "" if space[1] else " ", fact)
