"""Decides whether one answer looks bad. The rules go first, and the entailment model reads only what they leave."""

from collections.abc import Iterator
from dataclasses import dataclass

from evals.domain.replies import Source
from facts import Finding, Reading, Verdict, check_fact, is_error_text, is_refusal, read, unsupported
from facts.entailment import Entail
from facts.refusals import read_refusal
from facts.statements import cells, statements
from facts.support import read_support
from integrations.embeddings import LOCAL_MODEL, model_name
from knowledge.fact_locations import PassageMatch, headed, quantities, states, subject_terms, terms
from knowledge.search.ranking import Hit, SearchResults
from sampling.models import Flag
from sampling.screening.passages import Passage, passage_for

# With these, no single turn holds the worker for long. Longer sources are not checked.
MOST_ANSWER_CHARS = 3000
MOST_SOURCE_CHARS = 60_000
# A question is on the manuals' subject if one passage has this share of its terms, or this cosine by the local model.
ON_SUBJECT = 0.5
ON_SUBJECT_COSINE = 0.3
# Two statements are editions of one if they share this much of their terms, values aside, and have this many.
SAME_STATEMENT = 0.8
FEWEST_TERMS = 3


@dataclass(frozen=True)
class Exchange:
    # With what the conversation says that it is about.
    question: str
    answer: str
    sources: tuple[Source, ...] = ()
    # What search finds for the question. None if there are no manuals.
    found: SearchResults | None = None
    # The same question in other words, if the person asked that just before.
    asked_before: str = ""


@dataclass(frozen=True)
class Suspicion:
    flag: Flag
    reason: str
    is_firm: bool = False


def suspect(exchange: Exchange, entail: Entail) -> Suspicion | None:
    """Raises `NoModel`."""
    reading = read(_opening(exchange.answer))
    if not reading.sentences or is_error_text(reading):
        return None
    manual = passage_for(exchange.found) if exchange.found else None
    refusal = is_refusal(reading)
    if refusal.finding is Finding.UNSURE:
        refusal = read_refusal(reading, entail, query=exchange.question)
    if refusal.met and not _repeats_a_statement(exchange, reading, manual, entail):
        return _refused(exchange, manual)
    if firm := next(_by_rules(exchange, reading, manual), None):
        return firm
    if exchange.asked_before:
        return Suspicion(Flag.ASKED_AGAIN, f"They asked “{exchange.asked_before}”, and then “{exchange.question}”.")
    # An answer that copies the manual is no refusal, whatever its words.
    is_copied = bool(manual and _holds(manual.hit.text, reading.text))
    declines = not (is_copied or refusal.met) and read_refusal(reading, entail, query=exchange.question).met
    if declines and not _repeats_a_statement(exchange, reading, manual, entail):
        return _refused(exchange, manual)
    return next(_by_model(exchange, reading, manual, entail), None)


def _repeats_a_statement(exchange: Exchange, reading: Reading, manual: Passage | None, entail: Entail) -> bool:
    """A manual's own sentence may read like a refusal: “The temperature is unknown because the unit is offline.”"""
    said = terms(reading.text)
    texts = [*_grounds(exchange, None), *([manual.hit.text] if manual else [])]
    return len(said) >= FEWEST_TERMS and any(
        len(said & terms(part)) >= SAME_STATEMENT * len(said)
        and (is_refusal(read(part)).met or read_refusal(read(part), entail, query=exchange.question).met)
        for text in texts
        for one in statements(text)
        for part in (cells(one.text) if one.header else [one.text])
    )


def _refused(exchange: Exchange, manual: Passage | None) -> Suspicion | None:
    """It is right to refuse a question that is off the subject. With no manuals, there is no telling."""
    if manual:
        return Suspicion(Flag.REFUSED, f"The manual seems to answer this under “{_place(manual)}”.", is_firm=True)
    if exchange.found and not any(map(_is_on_subject, exchange.found.hits)):
        return None
    return Suspicion(Flag.REFUSED, "No passage was found that answers this.")


def _is_on_subject(hit: Hit) -> bool:
    return hit.coverage >= ON_SUBJECT or (model_name() == LOCAL_MODEL and hit.similarity >= ON_SUBJECT_COSINE)


def _by_rules(exchange: Exchange, reading: Reading, manual: Passage | None) -> Iterator[Suspicion]:
    if manual:
        yield from (one for one in _against_facts(exchange, reading, manual) if one.is_firm)
    yield from _from_old_edition(exchange, reading)
    if texts := _grounds(exchange, manual):
        for verdict in unsupported(reading, texts, query=exchange.question):
            yield Suspicion(Flag.UNSUPPORTED, _as_sentence(verdict), is_firm=True)


def _against_facts(exchange: Exchange, reading: Reading, manual: Passage) -> Iterator[Suspicion]:
    for fact in manual.facts:
        verdict = check_fact(fact, reading, query=exchange.question, beside=manual.facts)
        said = PassageMatch(reading, verdict).quote if verdict.finding is Finding.CONTRADICTED else ""
        if said and not _is_in_manuals(said, exchange):
            yield Suspicion(Flag.CONTRADICTS, f"The manual says “{fact}”. The answer says “{said}”", verdict.firm)


def _from_old_edition(exchange: Exchange, reading: Reading) -> Iterator[Suspicion]:
    """The answer took a value from a statement of its source, and the manual has that statement with another value."""
    if not exchange.found or not quantities(reading.text):
        return
    current = [one.text for hit in exchange.found.hits for one in statements(hit.text) if quantities(one.text)]
    for old in (one.text for text in _grounds(exchange, None) for one in statements(text) if quantities(one.text)):
        editions = [new for new in current if _is_edition_of(old, new)]
        if editions and old not in editions:
            not_old = {verdict.span for verdict in unsupported(reading, [old])}
            if any(verdict.span not in not_old for verdict in unsupported(reading, editions, query=exchange.question)):
                reason = f"Its source says “{old}”, and the manual says “{editions[0]}”."
                yield Suspicion(Flag.CONTRADICTS, reason, is_firm=True)


def _is_edition_of(old: str, new: str) -> bool:
    ours, theirs = subject_terms(old), subject_terms(new)
    return len(ours & theirs) >= max(FEWEST_TERMS, SAME_STATEMENT * len(ours | theirs))


def _by_model(exchange: Exchange, reading: Reading, manual: Passage | None, entail: Entail) -> Iterator[Suspicion]:
    texts = _grounds(exchange, None)
    # Sources that aren't the current manual's text may be an old edition's.
    if manual and not any(_holds(text, manual.hit.text) or _holds(manual.hit.text, text) for text in texts):
        yield from _against_facts(exchange, reading, manual)
        for verdict in read_support(reading, [_passage(manual)], entail, query=exchange.question):
            said = PassageMatch(reading, verdict).quote
            if verdict.finding is Finding.CONTRADICTED and not _is_in_manuals(said, exchange):
                yield Suspicion(Flag.CONTRADICTS, f"“{_place(manual)}” in the manual seems to contradict “{said}”")
    if texts:
        for verdict in read_support(reading, _grounds(exchange, manual), entail, query=exchange.question):
            if verdict.finding in (Finding.MISSING, Finding.CONTRADICTED):
                yield Suspicion(Flag.UNSUPPORTED, _as_sentence(verdict))


def _grounds(exchange: Exchange, manual: Passage | None) -> list[str]:
    """The texts that may support the answer. None, unless the sources are whole: the rest might have supported it."""
    sources = exchange.sources
    if not sources or any(source.is_snippet or not source.text for source in sources):
        return []
    if sum(len(source.text) for source in sources) > MOST_SOURCE_CHARS:
        return []
    texts = [source.text for source in sources]
    return texts if not manual or any(_holds(text, manual.hit.text) for text in texts) else [*texts, _passage(manual)]


def _is_in_manuals(sentence: str, exchange: Exchange) -> bool:
    """The best passage may be about another model or part than the one that the answer rightly drew on."""
    return any(
        _holds(hit.text, sentence)
        or any(states(sentence, one.in_context, heading=hit.title) for one in statements(hit.text))
        for hit in (exchange.found.hits if exchange.found else ())
    )


def _opening(answer: str) -> str:
    """As many whole sentences as are read."""
    reading = read(answer[:MOST_ANSWER_CHARS])
    return (
        answer if len(answer) <= MOST_ANSWER_CHARS or not reading.sentences else answer[: reading.sentences[-1].start]
    )


def _holds(text: str, part: str) -> bool:
    return " ".join(part.split()) in " ".join(text.split())


def _passage(manual: Passage) -> str:
    return headed(_place(manual), manual.hit.text)


def _place(manual: Passage) -> str:
    return manual.hit.title.rpartition(" > ")[2] or manual.hit.document_title


def _as_sentence(verdict: Verdict) -> str:
    return verdict.reason[0].upper() + verdict.reason[1:]
