"""Checks on the sources that came with an answer, and on the answer's use of them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import facts
from core.text import one_line
from evals.domain.attempts import Check, Dimension, Grounding, Reader
from evals.domain.replies import Source
from evals.domain.spec import alternatives, as_line, normalise
from evals.grading.answer import Answer
from facts.entailment import NoModel
from facts.support import read_support

NAMED_IN_A_REASON = 3
_EXTENSION = re.compile(r"\.(?:pdf|docx?|html?|md|txt|jsonl)$")
_PAGE = re.compile(r"[,;]? ?\(?\b(?:pp?\.?|pages?) ?\d[\d–, -]{0,20}\)?$")
_GROUNDED = Check("grounding", Dimension.CITATION, "the sources support each sentence", True, "they do")


def expected_sources(answer: Answer) -> Iterator[Check]:
    spec, reply = answer.spec, answer.reply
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


def citations(answer: Answer) -> Iterator[Check]:
    spec, reply, reading = answer.spec, answer.reply, answer.reading
    if not spec.check_citations:
        return
    known = {name for source in reply.sources for name in _names(source)}
    invented = [cited for cited in facts.citations(reading) if not _exists(cited, known, len(reply.sources))]
    passed, reason, span = True, "it cites no source that wasn't returned", None
    if invented:
        labels = _listed([cited.label for cited in invented])
        passed, reason, span = False, f"it cites what is not among its sources: {labels}", invented[0].span
    elif not reply.sources and not facts.declines(reading):
        passed, reason = False, "no sources were returned, so nothing supports the answer"
    yield Check("citation", Dimension.CITATION, "each cited source was returned", passed, reason, span)


def grounding(answer: Answer) -> tuple[Grounding | None, tuple[Check, ...]]:
    """The measure, which feeds a test over the whole run, and with `check_citations` a check of this answer too."""
    spec, sources = answer.spec, answer.reply.sources
    check = _GROUNDED
    # What a sentence says may stand in the part of a source that wasn't sent.
    are_whole = all(source.text and not source.is_snippet for source in sources)
    if not sources or not are_whole:
        reason = "not measured: the sources did not come with their whole text"
        return None, (replace(check, passed=None, reason=reason, measured=False),) if spec.check_citations else ()
    texts = [f"# {source.title}\n\n{source.text}" if source.title != source.text else source.text for source in sources]
    try:
        verdicts = read_support(answer.reading, texts, answer.entail, query=spec.full_question)
    except NoModel as error:
        return None, (replace(check, passed=None, reason=str(error), reader=Reader.MODEL),)
    unsure = [verdict for verdict in verdicts if verdict.finding is facts.Finding.UNSURE]
    unsupported = [verdict for verdict in verdicts if not verdict.met and verdict not in unsure]
    deciding = unsupported or unsure
    if deciding:
        reason, firm = _listed([verdict.reason for verdict in deciding]), any(verdict.firm for verdict in deciding)
        check = replace(check, passed=False, reason=reason, span=deciding[0].span, unsure=not unsupported, firm=firm)
    if any(verdict.by_model for verdict in deciding or verdicts):
        check = replace(check, reader=Reader.MODEL)
    # An answer that could not be read is not one that was found supported.
    is_measured = unsupported or all(verdict.by_model for verdict in unsure)
    spans = {verdict.span: verdict.finding for verdict in unsupported if verdict.span}
    contradicted = tuple(span for span, finding in spans.items() if finding is facts.Finding.CONTRADICTED)
    measure = Grounding(len(verdicts), tuple(spans), contradicted)
    return measure if is_measured else None, (check,) * spec.check_citations


def unless_contradicted(check: Check, grounding: Grounding | None) -> Check:
    """The facts `14` and `16` are met by an answer that swaps them. Only its sources show that it may be wrong."""
    if not (grounding and check.finding is facts.Finding.MET and check.span):
        return check
    if not any(start <= check.span[0] and check.span[1] <= end for start, end in grounding.contradicted):
        return check
    reason = f"{check.reason}, but in a sentence that its sources contradict"
    return replace(check, passed=False, unsure=True, finding=facts.Finding.UNSURE, reason=reason, reader=Reader.MODEL)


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
