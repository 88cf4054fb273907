"""Reduces a query's replies, in the baseline and today, to the few traits that are compared over a run."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from uuid import UUID

import facts
from evals.domain.replies import Reply, Source, Usage

# A longer answer is no refusal, so its text is not kept.
REFUSAL_CHARS = 600
# Two passages are versions of one if they share this much of their words, in order.
SAME_PASSAGE = 0.75
PASSAGE_WORDS, PASSAGES_COMPARED, WORDS_AROUND = 1000, 10, 5
_NO_USAGE = Usage()
_OPAQUE_ID = re.compile(r"[0-9a-f-]{32,}", re.IGNORECASE)


@dataclass(frozen=True)
class Traits:
    """Of one reply. None means that it doesn't tell."""

    words: int
    short_answer: str = ""
    # The document of each source, best first.
    documents: tuple[str, ...] | None = None
    passages: frozenset[int] = frozenset()
    model: str | None = None
    latency_ms: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None

    @property
    def sources(self) -> int | None:
        return None if self.documents is None else len(self.documents)

    @cached_property
    def declines(self) -> bool:
        return bool(self.short_answer) and facts.declines(facts.read(self.short_answer))


@dataclass(frozen=True)
class Edit:
    """A passage that has other words today."""

    document: str
    old_words: str
    new_words: str
    # Hashes of the whole passages, as in `Traits.passages`.
    old_passage: int
    new_passage: int
    # The answer had the old words, or has the new ones.
    reached_answer: bool


@dataclass(frozen=True)
class ReplyPair:
    query_id: UUID
    before: tuple[Traits, ...]
    # Today's first reply. Later ones were asked for because it missed, so they would bias a test.
    first: Traits
    # If the query got worse: the reply that shows it.
    missed: Traits | None = None
    was_too_slow: bool = False
    edits: tuple[Edit, ...] = ()


def traits_of(reply: Reply, *, may_omit_sources: bool = False) -> Traits:
    """A file may leave sources out, so there an empty list says nothing."""
    usage = reply.usage or _NO_USAGE
    return Traits(
        words=len(reply.answer.split()),
        short_answer=reply.answer if len(reply.answer) <= REFUSAL_CHARS else "",
        documents=None if may_omit_sources and not reply.sources else tuple(map(document_of, reply.sources)),
        passages=frozenset(hash(source.text) for source in reply.sources if source.text),
        model=reply.model or None,
        latency_ms=reply.latency_ms,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
    )


def document_of(source: Source) -> str:
    """An id that is a hash or a UUID changes when the document is indexed again, and means nothing to a reader."""
    if source.title and _OPAQUE_ID.fullmatch(source.document_id):
        return source.title
    return source.document_id or source.title


def edits_between(before: Sequence[Reply], now: Reply) -> Iterator[Edit]:
    """The passages that every baseline reply had, and that today's reply has with other words."""
    if not _whole(now):
        return
    then, today = [{source.text for source in reply.sources} for reply in before], {one.text for one in now.sources}
    gone = [one for one in _whole(before[0]) if one.text not in today and all(one.text in texts for texts in then)]
    come = [one for one in _whole(now) if not any(one.text in texts for texts in then)]
    for old in gone:
        for new in come:
            if document_of(old) == document_of(new) and (edit := _edit(old, new, before[0].answer, now.answer)):
                yield edit
                break


def _whole(reply: Reply) -> list[Source]:
    return [source for source in reply.sources[:PASSAGES_COMPARED] if source.text and not source.is_snippet]


def _edit(old: Source, new: Source, old_answer: str, new_answer: str) -> Edit | None:
    was, now = (re.findall(r"\S+|\n", source.text)[:PASSAGE_WORDS] for source in (old, new))
    matcher = SequenceMatcher(None, was, now)
    if matcher.quick_ratio() < SAME_PASSAGE or matcher.ratio() < SAME_PASSAGE:
        return None
    changes = [
        (_is_in(was[a:b], old_answer) or _is_in(now[c:d], new_answer), a, b, c, d)
        for tag, a, b, c, d in matcher.get_opcodes()
        # Words gained or lost at either end show only that the text was cut elsewhere.
        if tag == "replace" or (tag != "equal" and a > 0 and b < len(was))
        if "".join([*was[a:b], *now[c:d]]).strip()
    ]
    if not changes:
        return None
    reached, a, b, c, d = max(changes, key=lambda change: change[0])
    return Edit(document_of(old), _around(was, a, b), _around(now, c, d), hash(old.text), hash(new.text), reached)


def _is_in(words: Sequence[str], answer: str) -> bool:
    changed = set(re.findall(r"\w+", " ".join(words).lower()))
    return 2 * len(changed & set(re.findall(r"\w+", answer.lower()))) >= max(len(changed), 1)


def _around(words: Sequence[str], start: int, end: int) -> str:
    """The changed words, with a few of their line on each side."""
    end = min(end, start + 12)
    left = " ".join(words[max(start - WORDS_AROUND, 0) : start]).rpartition("\n")[2]
    right = " ".join(words[end : end + WORDS_AROUND]).partition("\n")[0]
    return " ".join(" ".join([left, *words[start:end], right]).split()).lstrip("*-# ")
