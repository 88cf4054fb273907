"""Leads a technician through a diagnostic template. It keeps no state: each turn replays the conversation."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from pydantic import BaseModel, Field

from facts.languages import Language, guess_language
from facts.negation import has_negation
from knowledge.models import DiagnosticTemplate
from knowledge.troubleshooting.ranking import LEAST_RELEVANCE, ranked
from knowledge.troubleshooting.tree import Branch, Node, Tree
from knowledge.troubleshooting.wording import (
    ASKING,
    are_opposed,
    as_positive,
    asks,
    denies,
    english_terms,
    main_clause,
    names_a_fault,
    plain_words,
    sentences,
    terms_of,
)

_NOT_KNOWN = re.compile(
    r"\b(?:not (?:\w+ )?(?:know|known|sure|certain)|no (?:idea|clue)|unknown|unsure|dunno|dont know"
    r"|(?:not|cannot|unable to) (?:tell|say|check|checked|tested|measured))\b|^(?:skip|n a|maybe)$"
)
_YES = re.compile(r"\W*(?:(?:yes|yeah|yep|yup|ja|oui)\b|(?:y|true|correct|right|sure|s[ií])\s*(?:[,.!:]|$))", re.I)
# The “No” of “No water comes out” is not an answer by itself.
_NO = re.compile(
    r"\W*(?:(?:nope|nah|nein|not really)\b|no (?:it|i|the|they|there)\b|(?:no|n|false|non)\s*(?:[,.!:;–-]|$))", re.I
)
_CLAUSE = re.compile(r"[;,]|\b(?:but|because|although|though|however|so|and|with(?= no ))\b", re.IGNORECASE)
# A denial in a quotation doesn't reverse the question: “Does it show ‘No signal’?”
_QUOTED = re.compile(r"(?<!\w)['\"“‘]([^'\"”’]{1,100})['\"”’](?!\w)")


MAX_NOT_KNOWN = 3


# The first reply names its template, so a change of rank can't switch trees in the middle of a conversation.
_OPENING = "Following the diagnostic template “{}”.\n"
_OPENED = re.compile(_OPENING.format("(.+)").replace("”.", r"”\."))
_TROUBLE = english_terms(
    """problem issue trouble fault faulty fail failure wrong broken help fix repair solve resolve diagnose troubleshoot
    keeps stopped suddenly lately recently constantly started strange weird odd unusual worried"""
)
_PLEA = _TROUBLE | english_terms(
    """check look try tell know think find figure out cause causing reason happening going go get give assist advise
    advice suggest suggestions ideas possible way anything something anyone someone first next stop like matter"""
)


class Unmatched(Enum):
    NOT_KNOWN = auto()
    QUESTION = auto()
    UNCLEAR = auto()
    # A plain yes or no, for which the check has no branch.
    UNFORESEEN = auto()


@dataclass
class Walk:
    """A technician's position in a tree, after the findings so far."""

    tree: Tree
    # The branches left open by each check that was answered: one, or all if its finding is not known.
    taken: dict[str, tuple[Branch, ...]] = field(default_factory=dict)
    not_known: list[Node] = field(default_factory=list)
    # Why the last reply gave no finding.
    miss: Unmatched | None = None

    def take_reply(self, reply: str) -> None:
        """Take a reply to the present check. A second unclear one in a row counts as not known."""
        node = self.check
        assert node
        heard = understand(node, reply)
        if heard is Unmatched.UNCLEAR and self.miss is Unmatched.UNCLEAR:
            heard = Unmatched.NOT_KNOWN
        self.miss = heard if isinstance(heard, Unmatched) else None
        if isinstance(heard, Branch):
            self.taken[node.id] = (heard,)
        elif heard is Unmatched.UNFORESEEN:
            self.taken[node.id] = ()
        elif heard is Unmatched.NOT_KNOWN:
            self.taken[node.id] = node.findings
            self.not_known.append(node)

    @property
    def check(self) -> Node | None:
        """The next check to ask, unless too many findings are unknown."""
        if len(self.not_known) >= MAX_NOT_KNOWN:
            return None
        return next((node for node in self._open() if node.check and node.id not in self.taken), None)

    @property
    def candidates(self) -> list[str]:
        return list(dict.fromkeys(node.cause for node in self._open() if node.cause))

    @property
    def cause(self) -> Node | None:
        """The cause, once no check and no other cause is left."""
        # A check with one branch confirms the cause. If its finding is unknown, the cause is not confirmed.
        if self.check or len(self.candidates) != 1 or any(len(node.findings) == 1 for node in self.not_known):
            return None
        return next(node for node in self._open() if node.cause)

    def _open(self) -> list[Node]:
        """The nodes that no finding has cut off, nearest to the start first."""
        nodes, seen = [self.tree.start], {self.tree.start.id}
        for node in nodes:
            for branch in self.taken.get(node.id, node.findings):
                if branch.then not in seen:
                    seen.add(branch.then)
                    nodes.append(self.tree.by_id[branch.then])
        return nodes


class DiagnosticState(BaseModel):
    path: str = Field(description="The template's name.")
    check: str | None
    candidates: list[str] = Field(description="The causes that no finding has ruled out.")
    repair: str | None
    confidence: float = Field(description="1 with a repair; before it, one over the number of candidates, at most 0.5.")


def understand(node: Node, reply: str) -> Branch | Unmatched:
    """Which of a check's findings the technician has reported."""
    said = plain_words(reply)
    # Signs count, since findings such as “< 12 V” and “> 12 V” differ in nothing else.
    if exact := [branch for branch in node.findings if _bare(branch.finding) == _bare(reply)]:
        return exact[0]
    parts = sentences(reply)
    plain = _plain_answer(reply)
    if plain is None and _NOT_KNOWN.search(" ".join(said)):
        return Unmatched.NOT_KNOWN
    if plain is None and parts and asks(parts[-1]):
        return Unmatched.QUESTION
    language = guess_language(f"{node.check} {reply}")
    if plain is None and (reworded := _by_words(node, reply, language)):
        return reworded
    if (answer := _answer(node.check, reply, language)) is None:
        return Unmatched.UNCLEAR
    answers = [_answer(node.check, branch.finding, language) for branch in node.findings]
    if len(answers) == 2 and answers.count(None) == 1:
        # Of two findings, one that isn't the yes is the no.
        answers = [True not in answers if one is None else one for one in answers]
    if answers.count(answer) == 1:
        return node.findings[answers.index(answer)]
    if reworded := _by_words(node, reply, language):
        return reworded
    return Unmatched.UNFORESEEN if plain is not None and set(answers) == {not answer} else Unmatched.UNCLEAR


def follow(query: str, history: Sequence[tuple[str, str]], telemetry: Mapping[str, Any]) -> Walk | None:
    """None if the query is no part of a diagnosis. `history` holds each earlier query with its answer."""
    start = next((at for at in reversed(range(len(history))) if _OPENED.match(history[at][1])), None)
    if start is not None and (opened := _OPENED.match(history[start][1])):
        template = DiagnosticTemplate.approved().filter(name__iexact=opened[1]).first()
        if template and (walk := _replay(template, [*(said for said, _ in history[start + 1 :]), query])):
            return walk
    for match in ranked(query, telemetry):
        if match.relevance >= LEAST_RELEVANCE and _is_complaint(query, match.symptom):
            return Walk(match.template.tree)
    return None


def state_of(walk: Walk) -> DiagnosticState:
    check, cause, candidates = walk.check, walk.cause, walk.candidates
    repair = None
    if cause:
        repair = cause.repair if cause.cause.lower() in cause.repair.lower() else f"{_stop(cause.cause)} {cause.repair}"
    return DiagnosticState(
        path=walk.tree.name,
        check=check.check if check else None,
        candidates=candidates,
        repair=repair and repair.strip(),
        confidence=1.0 if cause else round(1 / max(len(candidates), 2), 3) if candidates else 0.0,
    )


def words_for(walk: Walk) -> str:
    opening = "" if walk.taken or walk.miss else _OPENING.format(walk.tree.name)
    if check := walk.check:
        if walk.miss is Unmatched.UNCLEAR:
            findings = [branch.finding for branch in check.findings]
            # A check that only confirms its cause has one branch, but still two answers.
            choices = "".join(f"\n- {one}" for one in (["yes", "no"] if findings in (["yes"], ["no"]) else findings))
            return f"I could not tell what you found. {check.check}{choices}\n- Not known"
        return opening + check.check
    if cause := walk.cause:
        return f"{opening}The cause: {_stop(cause.cause)} {cause.repair if cause.repair != cause.cause else ''}".strip()
    if candidates := walk.candidates:
        return "Without the missing findings I can't name the cause. It may be:" + "".join(
            f"\n- {one}" for one in candidates
        )
    return "The template doesn't cover that finding, so I can't name the cause."


def _bare(text: str) -> str:
    return "".join(text.casefold().split()).rstrip(".!")


def _plain_answer(text: str) -> bool | None:
    return True if _YES.match(text) else False if _NO.match(text) else None


def _by_words(node: Node, reply: str, language: Language) -> Branch | None:
    """The one finding whose own words, those that set it apart from the others, the reply has most of."""
    given = terms_of(reply, language)
    terms = [terms_of(branch.finding, language) for branch in node.findings]
    shared = frozenset.intersection(*terms) | terms_of(node.check, language)
    shares = [
        len(given & own) / len(own)
        if (own := held - shared) and has_negation(branch.finding, language) == has_negation(reply, language)
        else 0
        for branch, held in zip(node.findings, terms, strict=True)
    ]
    best = max(shares)
    found = node.findings[shares.index(best)]
    # “13 V” has half the words of “11 V”.
    is_same_value = _numbers(reply) <= _numbers(f"{found.finding} {node.check}") or not _numbers(found.finding)
    return found if best >= 0.5 and shares.count(best) == 1 and is_same_value else None


def _answer(check: str, text: str, language: Language) -> bool | None:
    """Whether a text says yes or no to a check. None if it can't be told."""
    question = as_positive(next((part for part in reversed(sentences(check)) if asks(part)), check))
    if (plain := _plain_answer(text)) is None:
        return _described(check, question, text, language)
    # To “Is the fan not running?”, “No, it isn't” and “Yes, it isn't” say the same.
    rest = re.sub(r"^\W*\w+\W*", "", text)
    described = _described(check, question, rest, language) if rest and denies(question, language) else None
    return plain if described is None else described


def _described(check: str, question: str, text: str, language: Language) -> bool | None:
    """Whether what the text describes is what the question asks about."""
    if _numbers(text) - _numbers(check) and _numbers(check):
        return None
    for quoted in _QUOTED.findall(question):
        if has_negation(quoted, language):
            question, text = (re.sub(re.escape(quoted), "it", one, flags=re.IGNORECASE) for one in (question, text))
    asked = terms_of(question, language)
    clauses = [clause for sentence in sentences(text) for clause in _CLAUSE.split(sentence) if plain_words(clause)]
    clause = max(clauses, key=lambda one: len(asked & terms_of(one, language)), default="")
    given = terms_of(clause, language)
    opposed = are_opposed(main_clause(question), main_clause(clause))
    denied = denies(clause, language)
    # “I looked at the intake, but it isn't blocked”: the clause that fits best may only set the scene.
    if not denied and any(
        has_negation(one, language) and asked & terms_of(one, language) for one in clauses if one != clause
    ):
        return None
    # “There is no stream at all” doesn't deny that the stream is weak.
    if "no" in plain_words(clause) and names_a_fault(question) and not names_a_fault(clause) and not opposed:
        return None
    is_echo = not given and bool({"is", "does", "do", "did", "are", "has", "can", "not"} & set(plain_words(clause)))
    # Naming the subject is not a yes: “The intake is rusty” doesn't say that it is blocked.
    is_about = bool(asked & given) if denied else len(asked & given) * 2 > min(len(asked), len(given))
    if not (opposed or is_echo or is_about):
        return None
    return (denied != opposed) == denies(question, language)


def _numbers(text: str) -> set[str]:
    return set(re.findall(r"\d+(?:[.,]\d+)?", text))


def _replay(template: DiagnosticTemplate, replies: list[str]) -> Walk | None:
    walk = Walk(template.tree)
    for reply in replies:
        if walk.check is None:
            return None
        walk.take_reply(reply)
    return walk


def _is_complaint(query: str, symptom: str) -> bool:
    """“What is the engine's idle speed?” shares words with “The engine overheats at idle”, but is not a complaint."""
    known, given = terms_of(symptom), terms_of(query)
    if given == known:
        return True
    parts = sentences(query)
    questions = [part for part in parts if asks(part)]
    for question in questions:
        other = terms_of(question) - known - _PLEA
        opener = plain_words(question)[0]
        is_all = len(questions) == len(parts)
        if opener != "why" and other and (is_all or (opener in ASKING and len(other) > 1)):
            return False
        if opener in ASKING and is_all and not given & _PLEA:
            return False
    said = set(plain_words(query))
    return (
        known <= given
        or given - _PLEA <= known
        or has_negation(query)
        or bool(given & _TROUBLE or said & {"my", "our", "too", "why"})
    )


def _stop(text: str) -> str:
    return text if text.endswith((".", "!", "?")) else f"{text}."
