"""Matches a target's sources to our chunks: by id, by title, or by overlap of text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import PurePosixPath
from urllib.parse import unquote

from diagnosis.causes.manuals import Manuals
from evals.targets.protocol import Source
from knowledge.documents.chunk_ids import qualified
from knowledge.search.corpus import Passage
from knowledge.search.words import words

# Texts are compared by their runs of this many words.
RUN = 4
SAME_TEXT = 0.5
MOST_SOURCES = 30


@dataclass(frozen=True)
class Matched:
    source: Source
    chunks: Sequence[Passage]
    # Only the document is known, or a heading that several of them have.
    is_vague: bool = False


class Catalogue:
    """The names that a source may go by."""

    def __init__(self, manuals: Manuals) -> None:
        self.manuals = manuals

    @cached_property
    def documents(self) -> dict[str, list[Passage]]:
        return self._by(lambda chunk: {*_keys(chunk.document_id), *_keys(chunk.document_title)})

    @cached_property
    def headings(self) -> dict[str, list[Passage]]:
        return self._by(lambda chunk: {_key(chunk.title), _key(chunk.title.rpartition(" > ")[2])} - {""})

    def _by(self, names: Callable[[Passage], set[str]]) -> dict[str, list[Passage]]:
        found: dict[str, list[Passage]] = {}
        for chunk in self.manuals.corpus.passages:
            for name in names(chunk):
                found.setdefault(name, []).append(chunk)
        return found

    def match_all(self, sources: Sequence[Source]) -> list[Matched]:
        rest = [Matched(source, []) for source in sources[MOST_SOURCES:]]
        return [*map(self.match, sources[:MOST_SOURCES]), *rest]

    def match(self, source: Source) -> Matched:
        by_id = self.manuals.chunks([qualified(source.chunk_id, source.document_id)])
        by_id = by_id or self.manuals.chunks([source.chunk_id, source.title])
        if source.text:
            # The text decides, since an id such as “12” may be ours by chance.
            same = [chunk for chunk in by_id if overlap(source.text, chunk.text) >= SAME_TEXT]
            others = [] if same else self.manuals.with_words_of(source.text[:2000])
            return Matched(source, same or [one for one in others if overlap(source.text, one.text) >= SAME_TEXT])
        if by_id:
            return Matched(source, by_id)
        names = [key for name in (source.document_id, source.title, source.chunk_id) for key in _keys(name)]
        document = next((self.documents[name] for name in names if name in self.documents), [])
        section = [] if _key(source.title) in self.documents else self.headings.get(_key(source.title), [])
        if document:
            section = [chunk for chunk in section if chunk.document_id == document[0].document_id]
        chunks = section or document
        if on_page := [chunk for chunk in chunks if source.page and chunk.page == source.page]:
            return Matched(source, on_page)
        is_one_section = len({(chunk.document_id, chunk.title) for chunk in chunks}) == 1
        return Matched(source, chunks, is_vague=not (is_one_section and (section or len(chunks) == 1)))


def was_returned(chunk: Passage, matches: Sequence[Matched]) -> bool | None:
    """None if the sources don't tell. A source's own text is not graded here."""
    verdicts = {_is(chunk, match) for match in matches}
    return True if True in verdicts else False if verdicts == {False} else None


def _is(chunk: Passage, match: Matched) -> bool | None:
    source = match.source
    if chunk not in match.chunks:
        return False if match.chunks or source.text else None
    if not source.text:
        return None if match.is_vague else True
    # Part of our chunk: an excerpt of what the target read, or all that it read.
    is_excerpt = source.chunk_id == chunk.chunk_id or source.text.endswith(("…", "..."))
    return is_excerpt or runs(chunk.text) <= runs(source.text) or None


def overlap(one: str, other: str) -> float:
    """The share of the shorter text that the longer has too."""
    ours, theirs = runs(one), runs(other)
    return len(ours & theirs) / (min(len(ours), len(theirs)) or 1)


@lru_cache(maxsize=256)
def runs(text: str) -> frozenset[tuple[str, ...]]:
    all_words = words(text)
    return frozenset(tuple(all_words[at : at + RUN]) for at in range(max(len(all_words) - RUN, 0) + 1))


def _key(name: str) -> str:
    return " ".join(words(name.replace("-", " ")))


@lru_cache(maxsize=1024)
def _keys(name: str) -> tuple[str, ...]:
    """A name as it is and, if it is a file's or a page's address, without folders and extension."""
    stem = PurePosixPath(unquote(name).replace("\\", "/").partition("#")[0]).stem
    return tuple(key for key in (_key(name), _key(stem)) if key)
