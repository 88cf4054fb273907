"""Rewrites a stale fact with the value that the manual now gives."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from evals.queries.spec import alternatives
from facts.quantity import agrees
from knowledge.documents.changes import word_by_word
from knowledge.models import Chunk
from sampling.locating import Fact, Place
from sampling.statements import cells, quantities, statements, states

# The share of its words that a sentence keeps when only a value in it changes.
SAME_SENTENCE = 0.6


def with_new_value(fact: Fact, question: str, old: Place, new: Chunk) -> str:
    """Empty unless the same sentence or row is still there, and states the rewritten fact."""
    before = old.statement
    unchanged = {statement.text for statement in statements(old.chunk.text)}
    changed = [statement for statement in statements(new.text) if statement.text not in unchanged]
    if before.header:
        changed = [row for row in changed if cells(row.text)[:1] == cells(before.text)[:1]]
    after = max(changed, key=lambda statement: _likeness(before.text, statement.text), default=None)
    if not after or (not before.header and _likeness(before.text, after.text) < SAME_SENTENCE):
        return ""
    for wording in alternatives(fact):
        for rewritten in _rewritings(wording, before.text, after.text):
            if states(rewritten, after.in_context, question) and not states(rewritten, before.in_context, question):
                return rewritten
    return ""


def _likeness(old: str, new: str) -> float:
    return SequenceMatcher(None, old.split(), new.split()).ratio()


def _rewritings(fact: str, old: str, new: str) -> Iterator[str]:
    by_value = fact
    for expected in reversed(quantities(fact)):
        were, are = ([q for q in quantities(text) if q.dimension == expected.dimension] for text in (old, new))
        # The fact may give the value in another unit than the manual does.
        successors = [now for was, now in zip(were, are, strict=False) if agrees(expected, was)]
        if successors and len(were) == len(are):
            by_value = by_value[: expected.span[0]] + new[slice(*successors[0].span)] + by_value[expected.span[1] :]
    yield by_value
    stretches = {was.strip(" .,;:|").lower(): now.strip(" .,;:|") for was, now in word_by_word(old, new) if was != now}
    if swaps := {was: now for was, now in stretches.items() if was and now}:
        pattern = rf"(?<![\w.-])(?:{'|'.join(map(re.escape, swaps))})(?![\w-])"
        yield re.sub(pattern, lambda found: swaps.get(found[0].lower(), found[0]), fact, flags=re.I)
