"""Whether an answer states a fact, in any words. The rules go first, and the model reads what they can't settle."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from facts.clauses import DETERMINERS
from facts.entailment import (
    Entail,
    Entailment,
    ModelLine,
    as_sentence,
    excerpt,
    is_english,
    joined,
    own_lines,
    short_query,
    terms_of,
)
from facts.grader import check_fact, check_forbidden
from facts.languages import ENGLISH, wordset
from facts.negation import is_prohibition
from facts.reading import Reading, read
from facts.references import read_yes_or_no, values_asked_for
from facts.refusals import declines, is_refusal, read_refusal
from facts.tokens import CODE, SIGN, WORD, Token
from facts.values import is_alike, is_same
from facts.verdicts import Finding, Span, Verdict
from facts.vocabulary import GENERIC

MET, CONTRADICTED, MISSING, UNSURE = Finding
UNREADABLE = "the rules can't settle it, and the entailment model reads only English"

# The model's chance of entailment above which a fact is stated, and below which it is not. Between them it is unsure.
STATED, UNSTATED = 0.6, 0.05
# The higher chance that is needed to overrule the rules, or to find a forbidden fact that they did not.
CERTAIN = 0.9
# Words of the answer that the model is shown: all of a short one, and of a longer one what bears on the fact.
_WHOLE_WORDS, _EXCERPT_WORDS, _MOST_WORDS = 60, 45, 250
_VERBS = wordset("is are was were has have must should can may will needs it they")
_NAME = re.compile(r"\b[A-Z][a-z]+(?: [A-Z][a-z]+)+\b")
_BEST_FIRST = (MET, UNSURE, CONTRADICTED, MISSING)


def read_fact(
    alternatives: Sequence[str],
    reading: Reading,
    entail: Entail,
    *,
    query: str = "",
    beside: Sequence[str | Sequence[str]] = (),
) -> Verdict:
    """As `check_fact`, but by meaning. Raises `NoModel`."""
    if (ruled := check_fact(alternatives, reading, query=query, beside=beside)).met:
        return ruled
    if is_refusal(reading).met:
        return replace(ruled, finding=MISSING) if not ruled.firm else ruled
    verdicts = []
    for fact in alternatives:
        own = check_fact(fact, reading, query=query, beside=beside) if len(alternatives) > 1 else ruled
        # An alternative that is met alone, but was not met among the others, only repeats the query.
        verdicts.append(ruled if own.met else _settle(fact, own, reading, entail, query, needs_every_value=True))
        if verdicts[-1].met:
            break
    return min(verdicts, key=lambda verdict: _BEST_FIRST.index(verdict.finding), default=ruled)


def read_claim(claim: str, reading: Reading, entail: Entail, *, query: str = "", beside: Sequence[str] = ()) -> Verdict:
    """As `read_fact`, for a claim of a reference answer, which often gives more values than were asked for."""
    ruled = check_fact(claim, reading, query=query, beside=beside)
    if ruled.met:
        # The rules see a long claim's words, but not always which of them go together.
        is_plain = len(_words(claim)) < 3 or as_sentence(claim)[:-1].casefold() in joined(own_lines(reading)).casefold()
        return (not is_plain and _contradiction(claim, ruled, reading, entail, query)) or ruled
    if is_refusal(reading).met:
        return replace(ruled, finding=MISSING)
    verdict = _settle(claim, ruled, reading, entail, query, needs_every_value=False)
    if verdict.finding in (MISSING, UNSURE) and not ruled.firm and (asked := values_asked_for(claim, query)):
        # "What is the torque?" is answered by the claim's 27 Nm, without its "using a calibrated wrench".
        given = [check_fact(value, reading, query=query, beside=[claim]) for value in asked]
        if all(one.met for one in given) and not _contradiction(claim, ruled, reading, entail, query):
            return given[0]
    return verdict


def read_aside(claim: str, reading: Reading, entail: Entail, *, query: str = "", beside: Sequence[str] = ()) -> Verdict:
    """Met unless the answer contradicts the claim."""
    ruled = check_fact(claim, reading, query=query, beside=beside)
    if ruled.firm and ruled.finding is CONTRADICTED:
        return ruled
    unopposed = ruled if ruled.met else Verdict(MET, "it may be left out, and the answer doesn't contradict it")
    return (not ruled.met and _contradiction(claim, ruled, reading, entail, query)) or unopposed


def _contradiction(claim: str, ruled: Verdict, reading: Reading, entail: Entail, query: str) -> Verdict | None:
    wanted = terms_of(claim)
    near = [line for line in own_lines(reading) if len(wanted & line.terms) >= max(2, len(wanted) / 3)]
    if near and is_english(claim, entail) and is_english(reading.wording, entail):
        line = max(near, key=lambda line: len(wanted & line.terms))
        looks = ([line], excerpt(own_lines(reading), wanted, words=_EXCERPT_WORDS, whole_up_to=_WHOLE_WORDS))
        if all(_ask_model(lines, as_sentence(claim), entail, query).contradicted > CERTAIN for lines in looks):
            # The model often takes a nearby denial for a contradiction, so the words must be the claim's own.
            is_about_it = ruled.finding is CONTRADICTED or len(wanted & line.terms) >= len(wanted) * 0.75
            finding = CONTRADICTED if is_about_it else UNSURE
            return _by_model(finding, "the answer seems to contradict it: {}", line.span, reading)
    return None


def read_forbidden(alternatives: Sequence[str], reading: Reading, entail: Entail, *, query: str = "") -> Verdict:
    """Met when the answer states the forbidden fact, in any words."""
    verdict = check_forbidden(alternatives, reading)
    if verdict.met or is_refusal(reading).met:
        return verdict
    for fact in alternatives:
        ruled = check_fact(fact, reading)
        is_open = not (ruled.firm or ruled.finding is CONTRADICTED or _lacking(fact, reading, query))
        if not is_open or len(_words(fact)) < 2:
            continue
        if not (is_english(fact, entail) and is_english(reading.wording, entail)):
            if ruled.finding is UNSURE or is_english(reading.wording, entail) != is_english(fact + " " + query, entail):
                verdict = Verdict(UNSURE, UNREADABLE, ruled.span)
        elif lines := _bearing_on(fact, reading):
            entailed, span = _ask_model(lines, as_sentence(fact), entail, query).entailed, _nearest(fact, lines).span
            if entailed >= CERTAIN:
                return _by_model(MET, "the answer says {}", span, reading)
            if entailed >= STATED:
                verdict = _by_model(UNSURE, "the answer may state it: {}", span, reading)
            else:
                verdict = replace(verdict, by_model=verdict.by_model or verdict.finding is MISSING)
    return verdict


def _settle(
    fact: str, ruled: Verdict, reading: Reading, entail: Entail, query: str, needs_every_value: bool
) -> Verdict:
    if fact.strip(".! ").lower() in ("yes", "no"):
        return read_yes_or_no(fact, reading, must_say=True)
    if is_refusal(read(fact)).met:
        return read_refusal(reading, entail, query=query)
    if ruled.firm:
        return ruled
    lacking = _lacking(fact, reading, query)
    if not _words(fact):  # the model can't weigh a bare value, and only the wording around it is in doubt
        return replace(ruled, finding=UNSURE) if ruled.finding is CONTRADICTED and not lacking else ruled
    if rival := next(_rivals(lacking, fact, reading, query), None):
        span = rival.start, rival.end
        return Verdict(CONTRADICTED, f"the answer says {reading.cite(span)}", span, firm=True)
    # A count in words has too many paraphrases to be a value: "two people" is "you and a helper".
    lacking = [
        token for token in lacking if any(map(str.isdigit, token.raw)) or (token.quantity and token.quantity.unit)
    ]
    gap = f"the answer doesn't give {lacking[0].raw}" if lacking else ""
    if any(token.quantity for token in lacking) and (needs_every_value or len(lacking) == len(_values(read(fact)))):
        return Verdict(MISSING, gap, ruled.span, firm=True)
    is_phrase = _is_phrase(fact)
    if not (((is_phrase and fact.isascii()) or is_english(fact, entail)) and is_english(reading.wording, entail)):
        if gap or ruled.finding is CONTRADICTED:
            return replace(ruled, finding=MISSING, reason=gap, firm=True) if gap else ruled
        return Verdict(UNSURE, UNREADABLE, ruled.span)
    verdict = (_phrase_by_meaning if is_phrase else _by_meaning)(fact, ruled, reading, entail, query)
    adds_only_value = _values(read(fact)) and {word.key for word in _words(fact)} - GENERIC <= terms_of(query)
    if verdict.finding in (MET, UNSURE) and adds_only_value:
        # Shown the question, the model takes any part's value for the value of the part that was asked about.
        alone = _by_meaning(fact, ruled, reading, entail, "")
        verdict = replace(verdict, finding=UNSURE, reason=alone.reason) if alone.finding is MISSING else alone
    if verdict.met and (name := _lacking_name(fact, reading, query)):
        return replace(verdict, finding=UNSURE, reason=f"the answer may state it, but doesn't name {name}")
    if verdict.met and declines(reading):
        return replace(verdict, finding=UNSURE, reason="the answer may state it, but also says that it doesn't know")
    return (
        replace(verdict, finding=UNSURE, reason=gap, firm=True) if gap and verdict.finding in (MET, UNSURE) else verdict
    )


def _is_phrase(fact: str) -> bool:
    """Whether it only names something, as "dry graphite" does, where a statement has a verb."""
    clauses = [clause for sentence in read(fact).sentences for clause in sentence.clauses]
    states = any(clause.verbs or any(t.negation or t.word in _VERBS for t in clause.tokens) for clause in clauses)
    has_object = any(token.word in DETERMINERS for clause in clauses for token in clause.tokens[1:2])
    return not (states or has_object) and len(_words(fact)) <= 3


def _phrase_by_meaning(fact: str, ruled: Verdict, reading: Reading, entail: Entail, query: str) -> Verdict:
    """To the model, any text on a subject entails its bare name. So a name passes only if its noun is there."""
    if ruled.finding is CONTRADICTED or not (lines := _bearing_on(fact, reading)):
        return ruled
    nearest = _nearest(fact, lines)
    entailed = _ask_model(lines, as_sentence(_as_the_answer_spells(fact, reading)), entail, query).entailed
    is_partly_there = bool(nearest.terms & terms_of(fact) - terms_of(query))
    is_name = any(word.raw[0].isupper() for word in _words(fact) if word.start and word.key not in nearest.terms)
    has_head = _words(fact)[-1].key in nearest.terms or bool(_values(read(fact)))
    if entailed >= CERTAIN and is_partly_there and has_head and not is_name:
        return _by_model(MET, "the answer says {}", nearest.span, reading)
    if entailed >= (UNSTATED if is_partly_there else CERTAIN):
        return _by_model(UNSURE, "the answer may or may not state it: {}", nearest.span, reading)
    return _unstated(nearest, fact)


def _by_meaning(fact: str, ruled: Verdict, reading: Reading, entail: Entail, query: str) -> Verdict:
    if not (lines := _bearing_on(fact, reading)):
        return replace(ruled, finding=MISSING)
    hypothesis, nearest = as_sentence(_as_the_answer_spells(fact, reading)), _nearest(fact, lines)
    needed = CERTAIN if ruled.finding is CONTRADICTED else STATED
    score = _ask_model(lines, hypothesis, entail, query)
    if score.entailed < needed and score.contradicted < 0.5:
        # A paraphrase may share no word with the fact, and so not be in the excerpt.
        wider = excerpt(own_lines(reading), terms_of(f"{fact} {query}"), words=_MOST_WORDS, whole_up_to=_MOST_WORDS)
        score = max(score, _ask_model(wider, hypothesis, entail, query)) if wider != lines else score
    if score.entailed >= needed:
        return _by_model(MET, "the answer says {}", nearest.span, reading)
    # The words around a statement can mislead the model, above all a denial of something else.
    part = max(nearest.text.split("; "), key=lambda clause: len(terms_of(clause) & terms_of(fact)))
    alone = _ask_model([replace(nearest, text=as_sentence(part))], hypothesis, entail, query)
    if alone.entailed >= CERTAIN and score.contradicted < 0.5 and ruled.finding is not CONTRADICTED:
        return _by_model(MET, "the answer says {}", nearest.span, reading)
    if alone.entailed < STATED and score.contradicted >= 0.5:
        if nearest.terms.isdisjoint(terms_of(fact)):  # the model takes any other step for a contradiction
            return _unstated(nearest, fact)
        return _by_model(CONTRADICTED, "the answer says otherwise: {}", nearest.span, reading)
    if ruled.finding is CONTRADICTED and score.contradicted > max(score.entailed, UNSTATED):
        return replace(ruled, by_model=True)
    if max(score.entailed, alone.entailed) < UNSTATED and not _may_paraphrase(nearest, fact, query):
        return _unstated(nearest, fact)
    return _by_model(UNSURE, "the answer may or may not state it: {}", nearest.span, reading)


def _may_paraphrase(line: ModelLine, fact: str, query: str) -> bool:
    """Whether the line speaks of what the fact adds to the question, in words that the model may fail to follow."""
    own = terms_of(fact) - terms_of(query)
    # A step has the very words of the warning about it, so only a denial can paraphrase a prohibition.
    forbids = is_prohibition(fact) or fact.lower().startswith("avoid")
    if forbids and line.sentence.cues.isdisjoint(ENGLISH.negators):
        return False
    return len(own & line.terms) >= max(2, len(own) / 4) and len(line.terms - own - terms_of(query)) > 0


def _ask_model(lines: Sequence[ModelLine], hypothesis: str, entail: Entail, query: str) -> Entailment:
    """The model is shown the question too, since an answer often leaves out the subject that the question names."""
    asked = short_query(query)
    if not asked or not is_english(asked, entail):
        return entail(joined(lines), hypothesis)
    score = entail(f"{asked} {joined(lines)}", hypothesis)
    wanted = terms_of(hypothesis)
    echoes = len(wanted & terms_of(asked)) * 2 > len(wanted)
    if score.entailed >= UNSTATED and echoes and entail(asked, hypothesis).entailed >= 0.3:
        return entail(joined(lines), hypothesis)  # the question says it, whatever the answer does
    return score


def _bearing_on(fact: str, reading: Reading) -> list[ModelLine]:
    lines = own_lines(reading)
    return excerpt(lines, terms_of(fact), words=_EXCERPT_WORDS, whole_up_to=_WHOLE_WORDS) or list(lines[:3])


def _nearest(fact: str, lines: Sequence[ModelLine]) -> ModelLine:
    wanted = terms_of(fact)
    return max(lines, key=lambda line: (len(wanted & line.terms), len(line.terms) > 1))


def _unstated(nearest: ModelLine, fact: str) -> Verdict:
    span = nearest.span if nearest.terms & terms_of(fact) else None
    return Verdict(MISSING, "the answer doesn't state it", span, by_model=True)


def _by_model(finding: Finding, reason: str, span: Span, reading: Reading) -> Verdict:
    return Verdict(finding, reason.format(reading.cite(span)), span, by_model=True)


def _words(fact: str) -> list[Token]:
    return [token for one in read(fact).sentences for token in one.tokens if token.key and token.kind in (WORD, SIGN)]


def _values(reading: Reading) -> list[Token]:
    return [token for sentence in reading.sentences for token in sentence.analysis.values]


def _lacking(fact: str, reading: Reading, query: str) -> list[Token]:
    """The fact's values and codes that neither the answer nor the query gives."""
    if not (expected := _values(read(fact))):
        return []
    given = _values(reading) + _values(read(query.replace("?", ".")))
    return [
        token
        for token in expected
        if not any(is_same(token, other) for other in given) and not check_fact(token.raw, reading, beside=[fact]).met
    ]


def _lacking_name(fact: str, reading: Reading, query: str) -> str:
    known = terms_of(query).union(*(line.terms for line in own_lines(reading)))
    return next((name for name in _NAME.findall(fact) if known.isdisjoint(terms_of(name))), "")


def _rivals(lacking: list[Token], fact: str, reading: Reading, query: str) -> Iterator[Token]:
    """Values of the answer that stand where a lacking one should: of its kind, and beside the fact's words."""
    known, wanted = _values(read(f"{fact}\n\n{query}".replace("?", "."))), terms_of(fact)
    for line in own_lines(reading) if lacking else ():
        for token in line.sentence.analysis.values if len(wanted & line.terms) * 2 >= len(wanted) else ():
            is_figure = token.kind is CODE or (token.quantity and token.quantity.unit) or token.raw[0].isdigit()
            is_new = is_figure and not any(is_same(one, token) for one in known)
            if is_new and any(is_alike(one, token) for one in lacking):
                yield token


def _as_the_answer_spells(fact: str, reading: Reading) -> str:
    """The model doesn't know that 0.2 A is 200 mA, and the rules have already compared the two."""
    for token in reversed([token for token in _values(read(fact)) if token.quantity and token.quantity.unit]):
        if same := next((given for given in _values(reading) if is_same(token, given)), None):
            fact = fact[: token.start] + same.raw + fact[token.end :]
    return fact
