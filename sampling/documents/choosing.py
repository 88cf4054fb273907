"""Picks the few drafts that together cover the most."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from knowledge.models import Chunk
from sampling.drafting.drafts import Draft, Kind
from sampling.statements import terms

FIRST = (Kind.SPECIFICATION, Kind.SAFETY, Kind.PROCEDURE)


@dataclass(frozen=True)
class Sourced:
    draft: Draft
    chunk: Chunk

    @property
    def chapter(self) -> tuple[str, ...]:
        return tuple(self.chunk.title.split(" > ")[:-1])

    def repeats(self, other: "Sourced") -> bool:
        """Whether both ask for the same words of one passage. Rows of a table may share a value."""
        if self.draft.rule == other.draft.rule in ("table", "pair", "symptom"):
            return False
        pairs = [(terms(ours), terms(theirs)) for ours in self.draft.facts for theirs in other.draft.facts]
        return self.chunk == other.chunk and any(ours <= theirs or theirs <= ours for ours, theirs in pairs)


def choose(drafts: Sequence[Sourced], most: int) -> list[Sourced]:
    """Each section gets one before any gets a second. Then come the kind, and what has been asked least."""
    used: Counter[object] = Counter()

    def marks(one: Sourced) -> tuple[object, ...]:
        return one.chunk.title, one.chapter, one.draft.kind, ("rule", one.draft.rule), one.draft.facts

    def rank(one: Sourced) -> tuple[int, ...]:
        section, *others = (used[mark] for mark in marks(one))
        is_first = one.draft.kind in FIRST
        return section, not is_first, sum(others), -len(one.draft.facts), FIRST.index(one.draft.kind) if is_first else 0

    left, chosen = list(drafts), list[Sourced]()
    while left and len(chosen) < most:
        chosen.append(best := min(left, key=rank))
        used.update(marks(best))
        left = [one for one in left if one is not best and not one.repeats(best)]
    return sorted(chosen, key=lambda one: one.chunk.position)


def spread(chunks: Sequence[Chunk], most: int) -> list[Chunk]:
    """At even steps from the first to the last."""
    count = min(most, len(chunks))
    return [chunks[at * len(chunks) // count] for at in range(count)]
