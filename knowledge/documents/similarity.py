"""Finds the stored document that a new one resembles, and tells a new edition from a sister model's manual."""

import heapq
import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from knowledge.documents.blocks import Passage
from knowledge.models import Chunk, Document, DocumentRevision

# A fingerprint is the smallest hashes of a text's runs of three words: a MinHash sketch.
HASHES = 128
# The share of all such runs that two documents have in common, from which the one is offered as the other's revision.
SIMILAR = 0.4
# Texts with fewer runs are too short to tell.
FEWEST_HASHES = 25

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
_EDITION_MARK = re.compile(
    r"(?<![^\W_])(?:"
    r"(?:19|20)\d\d(?:[-_.]?[01]\d(?:[-_.]?[0-3]\d)?)?"
    r"|(?:v|r|ver|version|rev|revision|ed|edition|issue)[-_. ]*(?:\d+(?:\.\d+)*|[a-z])"
    r"|\d+(?:st|nd|rd|th)|first|second|third|edition|revised|updated?|new|old|final|draft|copy|latest"
    r")(?![^\W_])|\(\d\)"
)


@dataclass(frozen=True)
class Resemblance:
    document: Document
    similarity: float
    # False if the names point to different products, such as KP-30 and KP-45.
    is_same_product: bool


def fingerprint(texts: Iterable[str]) -> list[int]:
    hashes: set[int] = set()
    for text in texts:
        words = _WORD.findall(text.casefold())
        runs = zip(words, words[1:], words[2:], strict=False)
        hashes.update(zlib.crc32(" ".join(run).encode()) for run in runs)
        if len(hashes) > 100 * HASHES:
            hashes = set(heapq.nsmallest(HASHES, hashes))
    return heapq.nsmallest(HASHES, hashes)


def similarity(one: Sequence[int], other: Sequence[int]) -> float:
    sample = heapq.nsmallest(HASHES, {*one, *other})
    return len(set(sample).intersection(one, other)) / max(len(sample), 1)


def most_similar(*, doc_id: str, title: str, passages: list[Passage], hashes: list[int]) -> Resemblance | None:
    """Among the documents in search. One of the same product comes before one that is more alike."""
    if len(hashes) < FEWEST_HASHES:
        return None
    in_search = DocumentRevision.objects.filter(pk__in=Document.objects.exclude(doc_id=doc_id).values("current"))
    for revision in in_search.filter(fingerprint=None):
        # 0.1.0 stored none.
        revision.fingerprint = fingerprint(revision.chunks.values_list("text", flat=True))
        revision.save(update_fields=["fingerprint"])
    near = in_search.filter(fingerprint__overlap=hashes[:FEWEST_HASHES]).select_related("document")
    scores = {revision: similarity(hashes, revision.fingerprint or []) for revision in near}
    alike = heapq.nlargest(10, (one for one in scores if scores[one] >= SIMILAR), key=scores.__getitem__)
    found = []
    for revision in alike:
        ours, theirs = _Naming.of(doc_id, title, passages), revision.document
        is_same = ours.is_same_product(_Naming.of(theirs.doc_id, theirs.title, revision.chunks.all()))
        found.append(Resemblance(theirs, scores[revision], is_same))
        if is_same:
            return found[-1]
    return next(iter(found), None)


@dataclass(frozen=True)
class _Naming:
    """The words of a document's folder, of its id and title, and of its text."""

    folder: set[str]
    name: set[str]
    text: set[str]

    @classmethod
    def of(cls, doc_id: str, title: str, chunks: Iterable[Passage | Chunk]) -> "_Naming":
        folder, _, stem = doc_id.rpartition("/")
        # A file with no title of its own has its name as the title, and as its chunks' heading.
        texts = (f"{chunk.title if chunk.title != stem else ''} {chunk.text}".casefold() for chunk in chunks)
        return cls(_names(folder), _names(f"{stem} | {title}"), set(chain.from_iterable(map(_WORD.findall, texts))))

    def is_same_product(self, other: "_Naming") -> bool:
        ours, theirs = self.name - other.name, other.name - self.name
        has_other_numbers = all(re.search(r"\d", "".join(words)) for words in (ours, theirs))
        # "Heron" in one's name and text, and nowhere in the other.
        has_own_word = (ours & self.text) - other.text or (theirs & other.text) - self.text
        return self.folder == other.folder and not has_other_numbers and not has_own_word


def _names(text: str) -> set[str]:
    return set(_WORD.findall(_EDITION_MARK.sub(" ", text.casefold())))
