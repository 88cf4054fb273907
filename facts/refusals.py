"""Whether an answer abstains."""

import re

from facts.reading import Reading
from facts.refusal_phrases import DOCUMENTS
from facts.sentences import Sentence
from facts.verdicts import Finding, Verdict

# What a refusal may add without answering: an apology, a referral, an offer, or what the documents do cover.
_COURTESY = re.compile(
    rf"\b(?:{DOCUMENTS}|sorry|apolog|unfortunately|afraid|contact|consult|refer|reach out|dealer"
    rf"|manufacturer|technician"
    r"|support|website|professional|mechanic|let me know|feel free|happy to|glad to|help|assist|rephras"
    r"|more (?:detail|info)"
    r"|thank|question|guess|i can only|only cover|leider|wenden|händler|désolé|contactez|consultez|siento"
    r"|consulte|contacte)"
    r"|抱歉|联系|咨询|申し訳|問い合わせ",
    re.I,
)
_GUESSING = re.compile(r"\b(?:typically|usually|generally|normally|probably|likely|commonly|in general|try)\b", re.I)
_FEWEST_WORDS = 2


def is_refusal(reading: Reading) -> Verdict:
    """Met when the answer says that it doesn't know, and doesn't go on to answer anyway."""
    span = next((sentence.refusals[0] for sentence in reading.sentences if sentence.refusals), None)
    if span is None:
        if not reading.sentences:
            return Verdict(Finding.MISSING, "the answer is empty")
        return Verdict(Finding.MISSING, "the answer doesn't abstain", reading.sentences[0].span)
    doubtful = None
    for sentence in reading.sentences:
        finding = _adds(sentence)
        if finding is Finding.CONTRADICTED:
            return Verdict(finding, f"the answer abstains, but also says {reading.quote(sentence.span)}", sentence.span)
        if finding is Finding.UNSURE:
            doubtful = doubtful or sentence.span
    if doubtful:
        return Verdict(Finding.UNSURE, f"the answer abstains, but also says {reading.quote(doubtful)}", doubtful)
    return Verdict(Finding.MET, f"the answer abstains: {reading.quote(span)}", span)


def _adds(sentence: Sentence) -> Finding | None:
    """How the part of a sentence that isn't a refusal bears on abstaining."""
    said = [token for token in sentence.tokens if token.key and not token.muted]
    if not said:
        return None
    if any(token.quantity and token.quantity.unit for token in said):
        return Finding.CONTRADICTED
    text = sentence.text[said[0].start : sentence.end]
    if _COURTESY.search(text) and not _GUESSING.search(text):
        return None
    if _GUESSING.search(text) or any(verb in said for clause in sentence.clauses for verb in clause.verbs):
        return Finding.CONTRADICTED
    return Finding.UNSURE if len(said) >= _FEWEST_WORDS and not sentence.is_heading else None
