"""Works out which of a check's findings a technician has reported."""

import re
from enum import Enum, auto

from facts.languages import Language, guess_language
from knowledge.diagnostics.tree import Branch, Node
from knowledge.diagnostics.wording import asks, denies, english_terms, plain_words, sentences, terms_of


class Miss(Enum):
    NOT_KNOWN = auto()
    QUESTION = auto()
    UNCLEAR = auto()
    # A plain yes or no, for which the check has no branch.
    UNFORESEEN = auto()


_NOT_KNOWN = re.compile(
    r"\b(?:not (?:\w+ )?(?:know|known|sure|certain)|no (?:idea|clue)|unknown|unsure|dunno|dont know"
    r"|(?:not|cannot|unable to) (?:tell|say|check|checked|tested|measured))\b|^(?:skip|n a|maybe)$"
)
_YES = re.compile(r"\W*(?:(?:yes|yeah|yep|yup|ja|oui)\b|(?:y|true|correct|right|sure|s[ií])\s*(?:[,.!:]|$))", re.I)
# In “No water comes out” the word answers nothing.
_NO = re.compile(
    r"\W*(?:(?:nope|nah|nein|not really)\b|no (?:it|i|the|they|there)\b|(?:no|n|false|non)\s*(?:[,.!:;–-]|$))", re.I
)
_CLAUSE = re.compile(r"[;,]|\b(?:but|because|although|though|however|so|and|with(?= no ))\b", re.IGNORECASE)
# A denial in a quotation or a condition doesn't turn the question round: “Does it stall when it isn't warm?”
_QUOTED = re.compile(r"(?<!\w)['\"“‘]([^'\"”’]{1,100})['\"”’](?!\w)")
_CONDITION = re.compile(r"(?<=\w) (?:when|if|while|such as)\b.*", re.IGNORECASE)
_OPPOSITES = [
    tuple(map(english_terms, line.split("/")))
    for line in (
        "blocked clogged plugged obstructed dirty / clear clean free unobstructed",
        "loose / tight secure firm",
        "open / closed shut",
        "hot warm / cold cool",
        "high above / low below",
        "wet / dry",
        "full / empty",
        "present / absent missing",
        "connected / disconnected unplugged",
        "enabled / disabled",
        "working good fine okay ok intact normal / broken bad faulty damaged worn blown dead failed",
    )
]


def understand(node: Node, reply: str) -> Branch | Miss:
    said = plain_words(reply)
    # Signs count, since findings such as “< 12 V” and “> 12 V” differ in nothing else.
    if exact := [branch for branch in node.findings if _bare(branch.finding) == _bare(reply)]:
        return exact[0]
    parts = sentences(reply)
    plain = _plain_answer(reply)
    if plain is None and _NOT_KNOWN.search(" ".join(said)):
        return Miss.NOT_KNOWN
    if plain is None and parts and asks(parts[-1]):
        return Miss.QUESTION
    language = guess_language(f"{node.check} {reply}")
    if plain is None and (reworded := _by_words(node, reply, language)):
        return reworded
    if (answer := _answer(node.check, reply, language)) is None:
        return Miss.UNCLEAR
    answers = [_answer(node.check, branch.finding, language) for branch in node.findings]
    if len(answers) == 2 and answers.count(None) == 1:
        # Of two findings, one that isn't the yes is the no.
        answers = [True not in answers if one is None else one for one in answers]
    if answers.count(answer) == 1:
        return node.findings[answers.index(answer)]
    if reworded := _by_words(node, reply, language):
        return reworded
    return Miss.UNFORESEEN if plain is not None and set(answers) == {not answer} else Miss.UNCLEAR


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
        if (own := held - shared) and denies(branch.finding, language) == denies(reply, language)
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
    if (plain := _plain_answer(text)) is not None:
        return plain
    question = next((part for part in reversed(sentences(check)) if asks(part)), check)
    if _numbers(text) - _numbers(check) and _numbers(check):
        return None
    for quoted in _QUOTED.findall(question):
        if denies(quoted, language):
            question, text = (re.sub(re.escape(quoted), "it", one, flags=re.IGNORECASE) for one in (question, text))
    asked = terms_of(question, language)
    clauses = [clause for sentence in sentences(text) for clause in _CLAUSE.split(sentence) if plain_words(clause)]
    clause = max(clauses, key=lambda one: len(asked & terms_of(one, language)), default="")
    given = terms_of(clause, language)
    opposed = any(
        asked & one and given & other and not given & one and not asked & other
        for pair in _OPPOSITES
        for one, other in (pair, pair[::-1])
    )
    denied = denies(_CONDITION.sub("", clause), language)
    # “I looked at the intake, but it isn't blocked”: the clause that fits best may only set the scene.
    if not denied and any(
        denies(one, language) and asked & terms_of(one, language) for one in clauses if one != clause
    ):
        return None
    is_echo = not given and bool({"is", "does", "do", "did", "are", "has", "can", "not"} & set(plain_words(clause)))
    # To name the subject is no yes: “The intake is rusty” doesn't say that it is blocked.
    is_about = bool(asked & given) if denied else len(asked & given) * 2 > min(len(asked), len(given))
    if not (opposed or is_echo or is_about):
        return None
    return (denied != opposed) == denies(_CONDITION.sub("", question), language)


def _numbers(text: str) -> set[str]:
    return set(re.findall(r"\d+(?:[.,]\d+)?", text))
