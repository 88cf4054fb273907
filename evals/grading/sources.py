"""Checks on the sources that came with an answer, and on the answer's use of them."""

import re
from collections.abc import Iterable, Iterator, Sequence

import facts
from evals.grading.attempts import Check, Dimension, Grounding
from evals.queries.spec import QuerySpec, alternatives, as_line, normalise
from evals.targets.protocol import Reply, Source
from tenants.text import one_line

NAMED_IN_A_REASON = 3
_EXTENSION = re.compile(r"\.(?:pdf|docx?|html?|md|txt|jsonl)$")
_PAGE = re.compile(r"[,;]? ?\(?\b(?:pp?\.?|pages?) ?\d[\d–, -]{0,20}\)?$")


def expected_sources(spec: QuerySpec, reply: Reply, reading: facts.Reading) -> Iterator[Check]:
    for expected in spec.expected_sources:
        rank, limit = rank_of(alternatives(expected), reply.sources), spec.max_source_rank
        if rank is None:
            returned = _listed([source.name or source.text for source in reply.sources])
            passed, reason = False, f"not among the sources: {returned}" if returned else "no sources were returned"
        elif limit and rank > limit:
            passed, reason = False, f"returned at rank {rank}, outside the top {limit}"
        else:
            passed, reason = True, f"returned at rank {rank}"
        yield Check("source", Dimension.RETRIEVAL, as_line(expected), passed, reason)


def citations(spec: QuerySpec, reply: Reply, reading: facts.Reading) -> Iterator[Check]:
    if not spec.check_citations:
        return
    known = {name for source in reply.sources for name in _names(source)}
    invented = [cited for cited in facts.citations(reading) if not _exists(cited, known, len(reply.sources))]
    passed, reason, span = True, "it cites no source that wasn't returned", None
    if invented:
        labels = _listed([cited.label for cited in invented])
        passed, reason, span = False, f"it cites what is not among its sources: {labels}", invented[0].span
    elif not reply.sources and not facts.is_refusal(reading).met:
        passed, reason = False, "no sources were returned, so nothing supports the answer"
    yield Check("citation", Dimension.CITATION, "each cited source was returned", passed, reason, span)

    # A value may stand in the one source whose text wasn't given.
    if reply.sources and all(source.text for source in reply.sources):
        texts = [f"{source.title}\n\n{source.text}" for source in reply.sources]
        missing = facts.unsupported(reading, texts, query=spec.query)
        reason = _listed([verdict.reason for verdict in missing]) or "the sources hold each quantity and quote"
        span = missing[0].span if missing else None
        yield Check(
            "citation", Dimension.CITATION, "each quantity and quote is in the sources", not missing, reason, span
        )


def grounding(spec: QuerySpec, reply: Reply, reading: facts.Reading) -> Grounding | None:
    if not reply.sources or not all(source.text for source in reply.sources):
        return None
    texts = [f"{source.title}\n\n{source.text}" for source in reply.sources]
    starts = [verdict.span[0] for verdict in facts.unsupported(reading, texts, query=spec.query) if verdict.span]
    spans = [one.span for one in reading.sentences if any(one.start <= start < one.end for start in starts)]
    return Grounding(len(reading.sentences), tuple(spans))


def rank_of(wanted: Iterable[str], sources: Sequence[Source]) -> int | None:
    """The place, from 1, of the first source that has one of these ids or titles."""
    names = {_plain(name) for name in wanted}
    return next((rank for rank, source in enumerate(sources, 1) if names & _names(source)), None)


def _exists(cited: facts.Citation, known: set[str], returned: int) -> bool:
    if cited.index is not None and 1 <= cited.index <= returned:
        return True
    return bool({_plain(cited.label), _plain(_PAGE.sub("", cited.label[:500].lower()))} & known)


def _names(source: Source) -> set[str]:
    return {_plain(name) for name in (source.chunk_id, source.document_id, source.title) if name}


def _plain(name: str) -> str:
    return _EXTENSION.sub("", normalise(name))


def _listed(items: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(items))
    more = len(distinct) - NAMED_IN_A_REASON
    return "; ".join(one_line(item, 150) for item in distinct[:NAMED_IN_A_REASON]) + (f"; and {more} more" * (more > 0))
