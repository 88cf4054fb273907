"""Answers in the manual's own words: prose and procedures stay whole, and a table keeps the rows asked for."""

import re
from collections import Counter

from facts.languages import Language, guess_language
from knowledge.search.results import Found, Hit
from knowledge.search.words import code_key, keys, spaced_codes, words

_TABLE = re.compile(r"^(\|.*\n\|[-:| ]+\n)((?:\|.*(?:\n|$))+)", re.MULTILINE)
_STEP = re.compile(r"^\d+[.)] ", re.MULTILINE)


def extract(best: Hit, found: Found) -> str:
    language = guess_language(best.text)
    added = [entry.expansion for entry in found.associations] + [entry.meaning for entry in found.fault_codes]
    asked = keys_of(" ".join([found.query, *added]), language) | set(map(code_key, found.codes))
    parts = _procedure(best, found) if _STEP.search(best.text) else [best]
    heading = best.title.rpartition(" > ")[2] or best.document_title
    texts = [_TABLE.sub(lambda table: table[1] + _rows(table[2], asked, language), part.text) for part in parts]
    return "\n\n".join([f"{heading} {''.join(f'[{part.rank}]' for part in parts)}", *dict.fromkeys(texts)]).strip()


def keys_of(text: str, language: Language) -> set[str]:
    return {key for word in words(text) + spaced_codes(text) for key in keys(word, language)}


def _procedure(best: Hit, found: Found) -> list[Hit]:
    """Its parts among the hits, where a page break or its length cut it. Chunks are saved in reading order."""
    section = [hit for hit in found.hits if (hit.document_id, hit.title) == (best.document_id, best.title)]
    return sorted((hit for hit in section if _STEP.search(hit.text)), key=lambda hit: hit.pk or 0)


def _rows(body: str, asked: set[str], language: Language) -> str:
    """The rows that match best. When the query is about the whole table they tie, and all stay."""
    rows = [(row, asked & keys_of(row, language)) for row in body.splitlines(keepends=True)]
    rows_with = Counter(key for _, held in rows for key in held)
    # A word that one row has says more than a word that many have.
    scores = [round(sum(rows_with[key] ** -0.5 for key in held), 6) for _, held in rows]
    top = max(scores)
    covered = set().union(*(held for (_, held), score in zip(rows, scores, strict=True) if score == top))
    # A query about two things needs the row of each.
    return "".join(
        row
        for (row, held), score in zip(rows, scores, strict=True)
        if score == top or any(rows_with[key] == 1 for key in held - covered)
    )
