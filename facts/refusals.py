"""Whether an answer abstains: it says that it doesn't know, and does not go on to answer."""

import re
from collections.abc import Iterator

from facts.entailment import Entail, as_sentence, is_english, joined, lines_of, short_query
from facts.languages import ENGLISH
from facts.reading import Reading
from facts.refusal_phrases import DOCUMENTS
from facts.sentences import Sentence
from facts.tokens import CODE, Token
from facts.verdicts import Finding, Verdict

MET, CONTRADICTED, MISSING, UNSURE = Finding

_DOCUMENTS = re.compile(rf"\b{DOCUMENTS}\b", re.I)
_SCOPE = re.compile(
    rf"\W*(?:(?:\w+ ){{0,3}}{DOCUMENTS} (?:only|just) "
    r"|(?:it|they) (?:only|just) (?:say|state|cover|specif|list|mention))",
    re.I,
)
_COURTESY = re.compile(r"\b(?:sorry|let me know|feel free|hope (?:this|that))\b", re.I)
# Referrals in languages that the model can't read.
_FOREIGN_REFERRAL = re.compile(
    r"\b(?:leider|wenden|händler|désolé|contactez|consultez|siento|consulte|contacte)|抱歉|联系|咨询|申し訳|問い合わせ",
    re.I,
)
_NOT_KNOWN = ("I don't know the answer.", "The documents do not give the information.")
_UNANSWERED = "The answer to the question is unknown."
_REFERS = ("The reader is referred to another source of help.", "You should ask someone else or look elsewhere.")
_IN_DOUBT = 0.4
_MOST_SENTENCES = 8  # an abstention is short


def is_refusal(reading: Reading) -> Verdict:
    """By the rules alone. Unsure where the answer abstains and says more, which may be only a referral."""
    span = next((sentence.refusals[0] for sentence in reading.sentences if sentence.refusals), None)
    if span is None:
        if not reading.sentences:
            return Verdict(MISSING, "the answer is empty", firm=True)
        return Verdict(MISSING, "the answer doesn't abstain", reading.sentences[0].span)
    more = list(_other_statements(reading))
    for sentence, said in more:
        if _gives_value(sentence, said):
            return _says_more(CONTRADICTED, sentence, reading)
    if more:
        return _says_more(UNSURE, more[0][0], reading)
    return Verdict(MET, f"the answer abstains: {reading.cite(span)}", span)


def declines(reading: Reading) -> bool:
    """Whether it says that it doesn't know, and gives neither a value nor anything to do but ask elsewhere."""
    return is_refusal(reading).finding in (MET, UNSURE)


def read_refusal(reading: Reading, entail: Entail, *, query: str = "") -> Verdict:
    """As `is_refusal`, but by meaning. Raises `NoModel`."""
    ruled = is_refusal(reading)
    if ruled.met or ruled.firm:
        return ruled
    more = list(_other_statements(reading))
    if not is_english(reading.wording, entail):
        gives_value = any(_gives_value(*one) for one in more)
        return ruled if gives_value else Verdict(UNSURE, "the entailment model reads only English", ruled.span)
    if len(more) > _MOST_SENTENCES:
        return Verdict(MISSING, "the answer doesn't abstain", more[0][0].span)
    refusal = next((sentence for sentence in reading.sentences if sentence.refusals), None)
    if refusal is None:
        if any(_gives_value(*one) for one in more):
            return ruled
        lines = lines_of(reading)[:_MOST_SENTENCES]
        chances = {line.sentence: max(entail(line.text, one).entailed for one in _NOT_KNOWN) for line in lines[:3]}
        refusal = max(chances, key=chances.__getitem__, default=reading.sentences[0])
        chance = chances.get(refusal, 0)
        denying = (one for one in chances if not one.cues.isdisjoint(ENGLISH.negators))
        if chance < 0.5 and (denial := next(denying, None)):
            # "The guide gives no torque" abstains only in the light of the question.
            unanswered = entail(f"{short_query(query)} {joined(lines)}".strip(), _UNANSWERED).entailed
            # So may "It has no IP rating" seem to, which is an answer.
            is_of_documents = _DOCUMENTS.search(denial.text, denial.start, denial.end)
            refusal, chance = denial, max(chance, (max if is_of_documents else min)(unanswered, _IN_DOUBT))
        if chance < 0.5:
            finding, reason = (UNSURE, "may abstain") if chance > 0.3 else (MISSING, "doesn't abstain")
            return Verdict(finding, f"the answer {reason}", refusal.span, by_model=True)
        more = [(sentence, said) for sentence, said in more if sentence is not refusal]
    for sentence, said in more:
        text = as_sentence(sentence.text[said[0].start if sentence.refusals else sentence.start : sentence.end])
        if not is_remark(text, entail):
            verbs = [verb for clause in sentence.clauses for verb in clause.verbs]
            answers = any(token in verbs or token.quantity or token.kind is CODE for token in said)
            return _says_more(CONTRADICTED if answers else UNSURE, sentence, reading, by_model=True)
    return Verdict(MET, f"the answer abstains: {reading.cite(refusal.span)}", refusal.span, by_model=True)


def is_remark(sentence: str, entail: Entail) -> bool:
    """Whether it only refers the reader elsewhere, or says what is not known."""
    if _COURTESY.search(sentence):
        return True
    return any(entail(sentence, one).entailed >= 0.25 for one in _REFERS) or any(
        entail(sentence, one).entailed >= 0.4 for one in _NOT_KNOWN
    )


def _other_statements(reading: Reading) -> Iterator[tuple[Sentence, list[Token]]]:
    """The sentences that say something besides "I don't know", with the words that do."""
    for sentence in reading.sentences:
        said = [token for token in sentence.tokens if token.key and not token.muted]
        if not said or _FOREIGN_REFERRAL.search(sentence.text, sentence.start, sentence.end):
            continue
        if _gives_value(sentence, said) or (len(said) > 1 and not sentence.is_heading and not _is_scope(sentence)):
            yield sentence, said


def _is_scope(sentence: Sentence) -> bool:
    """Whether it tells what the documents do cover: "It only specifies the humidity"."""
    text = sentence.text[sentence.start : sentence.end]
    return _SCOPE.match(text) is not None


def _gives_value(sentence: Sentence, said: list[Token]) -> bool:
    return any(token.quantity and token.quantity.unit for token in said) and not _is_scope(sentence)


def _says_more(finding: Finding, sentence: Sentence, reading: Reading, *, by_model: bool = False) -> Verdict:
    reason = f"the answer abstains, but also says {reading.cite(sentence.span)}"
    return Verdict(finding, reason, sentence.span, firm=finding is CONTRADICTED and not by_model, by_model=by_model)
