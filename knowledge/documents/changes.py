"""What changed between two revisions of a document."""

import re
from collections import defaultdict
from dataclasses import dataclass
from difflib import SequenceMatcher

from facts.layout import Piece
from knowledge.models import Chunk, DocumentRevision

# The share of their words that an edited chunk has in common with its old self, if their headings differ.
ALIKE = 0.5
# How many unmatched chunks, around its own place, an old chunk is compared with.
NEARBY = 100
# In longer texts, finding the changed words takes too long for a page.
MAX_COMPARED_WORDS = 2000


@dataclass(frozen=True)
class RevisionChanges:
    """A chunk that only moved, or stands on another page, is unchanged."""

    added: list[Chunk]
    removed: list[Chunk]
    edited: list[tuple[Chunk, Chunk]]
    unchanged: int


def compare_revisions(old: DocumentRevision, new: DocumentRevision) -> RevisionChanges:
    before, after = list(old.chunks.all()), list(new.chunks.all())
    shared = {chunk.digest for chunk in before} & {chunk.digest for chunk in after}
    gone = [chunk for chunk in before if chunk.digest not in shared]
    come = [chunk for chunk in after if chunk.digest not in shared]
    edited = _paired(gone, come)
    paired = {chunk for pair in edited for chunk in pair}
    return RevisionChanges(
        added=[chunk for chunk in come if chunk not in paired],
        removed=[chunk for chunk in gone if chunk not in paired],
        edited=sorted(edited, key=lambda pair: pair[1].position),
        unchanged=len(after) - len(come),
    )


def word_by_word(old: str, new: str) -> list[tuple[str, str]]:
    """A word-level diff, as pairs of old and new text. The two are equal where nothing changed."""
    before, after = re.findall(r"\S+\s*", old), re.findall(r"\S+\s*", new)
    if max(len(before), len(after)) > MAX_COMPARED_WORDS:
        return [(old, new)]
    stretches = SequenceMatcher(None, before, after).get_opcodes()
    return [("".join(before[a:b]), "".join(after[c:d])) for _, a, b, c, d in stretches]


def marked_changes(old: str, new: str) -> tuple[list[Piece], list[Piece]]:
    """Each text whole, with the words that differ marked. Woven into one, two tables would lose their columns."""
    stretches = word_by_word(old, new)
    return (
        [Piece(was, "" if was == now else "removed") for was, now in stretches],
        [Piece(now, "" if was == now else "added") for was, now in stretches],
    )


def _paired(gone: list[Chunk], come: list[Chunk]) -> list[tuple[Chunk, Chunk]]:
    words = {chunk.pk: set(chunk.text.casefold().split()) for chunk in (*gone, *come)}
    by_id = {chunk.chunk_id: chunk for chunk in come}
    by_title: defaultdict[str, list[Chunk]] = defaultdict(list)
    for chunk in come:
        by_title[chunk.title].append(chunk)

    def likeness(old: Chunk, new: Chunk) -> float:
        common = len(words[old.pk] & words[new.pk])
        share = common / max(len(words[old.pk]) + len(words[new.pk]) - common, 1)
        return share + ALIKE * (old.title == new.title) + 2 * (old.chunk_id == new.chunk_id)

    candidates = []
    for place, old in enumerate(gone):
        start = max(place * len(come) // len(gone) - NEARBY // 2, 0)
        near = [*come[start : start + NEARBY], *by_title[old.title][:NEARBY], by_id.get(old.chunk_id)]
        scores = {new: likeness(old, new) for new in near if new}
        candidates += [(scores[new], old, new) for new in sorted(scores, key=scores.__getitem__, reverse=True)[:3]]
    pairs: list[tuple[Chunk, Chunk]] = []
    taken: set[Chunk] = set()
    for score, old, new in sorted(candidates, key=lambda candidate: -candidate[0]):
        if score >= ALIKE and taken.isdisjoint((old, new)):
            pairs.append((old, new))
            taken |= {old, new}
    return pairs
