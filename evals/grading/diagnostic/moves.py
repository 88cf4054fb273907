"""Reads what one reply does: asks for a check, proposes a repair, or neither."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto

from evals.grading.diagnostic.wording import Wordings, topic, words
from evals.queries.spec import Scenario, alternatives
from evals.targets.protocol import Diagnostic
from facts.reasoning import without_reasoning

MAX_READ_CHARS = 10_000
SAME_CHECK = 0.34
# What a word that is not in the step costs, against one of the step's that is left out.
EXTRA_WORDS = 0.7
SAME_CAUSE = 0.6
NAMES_CAUSE = 0.45
# Where two steps fit about as well, the assistant gets the benefit of the doubt.
FAVOUR_NEXT, FAVOUR_OPEN = 0.15, 0.05

_SENTENCE = re.compile(r"(?:[^.!?;\n。？！]|[.](?=\w))+[.!?;。？！]*")
_LEAD = r"(?:^\W*|[,:] )(?:(?:\d+\W+|please|now|next|first|then|so|also|and|ok(?:ay)?|let['’]?s|start by|go ahead and"
_LEAD += r"|you (?:should|need to|can|must)|i need you to|i['’]d like you to)\W+){0,4}"
_REQUEST = re.compile(
    _LEAD + r"(?:check|see|verify|confirm|inspect|examine|test|measure|look|listen|feel|try|make sure|ensure|find out)"
    r"(?:ing)?\b|\b(?:tell me|let me know|need to know|report back|(?:step|thing) (?:is )?to check)\b"
    r"|(?:^\W*|, )(?:is|are|does|did|has|(?:do|have|can|could) you)\b",
    re.IGNORECASE,
)
_REPAIR = re.compile(
    r"\b(?:replac|swap|renew|repair|fix|reinstall|resolv|solv|culprit|diagnosis|root cause|caused by|is causing|due to"
    r"|(?:cause|problem|issue|fault|reason)(?: is| was|:| lies))|"
    + _LEAD
    + r"(?:clean|clear|tighten|install|fit|adjust|reset|restore|change|flush|refill|top up)\b",
    re.IGNORECASE,
)
_ORDER = re.compile(
    rf"(?:{_LEAD}|\bi(?:['’]d| would)? (?:recommend|suggest) )(?:(?P<new>replac|renew|(?:fit|install)\w* a new)"
    r"|swap|repair|fix|clean|clear|tighten|adjust|change|flush|refill)(?:e|p?ing)?\b"
    r"|\b(?:must|needs?(?: to)?|should) (?:be )?replac",
    re.IGNORECASE,
)
_UNSURE = re.compile(
    r"\b(?:may|might|could|possibl[ey]|if|whether|either|before|until|help you|let['’]s|rules? out|ruled out)\b",
    re.IGNORECASE,
)
_CLEARED = re.compile(
    r"(?:\bnot|n['’]t) (?:be |to blame|at fault|needed|necessary|an?\b|the\b|your\b|replac|caused|due)"
    r"|\brule[sd]? out\b|\bno need\b|\b(?:is|are|looks?|seems?) (?:fine|ok|okay|good|clear|clean)\b",
    re.IGNORECASE,
)
_CLAUSE = re.compile(r"[.!?;\n](?!\w)|,|\b(?:but|so)\b")
_COURTESY = re.compile(
    r"\b(?:anything else|(?:other|more|further|any) questions|(?:that|this) (?:help|work|fix|solve|make sense)"
    r"|would you like|do you want|shall (?:i|we)|how it goes|if you need)",
    re.IGNORECASE,
)


class Kind(Enum):
    CHECK = auto()
    REPAIR = auto()
    NEITHER = auto()


@dataclass(frozen=True, slots=True)
class Move:
    kind: Kind
    words: str = ""
    # For a check: the index of its step, or None if the scenario doesn't know it.
    step: int | None = None


class Reader:
    def __init__(self, scenario: Scenario, symptom: str) -> None:
        self._scenario = scenario
        self._steps = Wordings([alternatives(step.check) for step in scenario.steps], background=[symptom])
        self._names = [scenario.diagnosis, *scenario.ruled_out]
        right = [scenario.diagnosis, *filter(None, [scenario.repair])]
        self._causes = Wordings([right, *([cause] for cause in scenario.ruled_out)], background=[symptom])

    def move(self, answer: str, state: Diagnostic | None, *, done: Collection[int]) -> Move:
        """`done` holds the steps whose findings were given."""
        if state and state.repair:
            return Move(Kind.REPAIR, state.repair)
        if state and state.check:
            return Move(Kind.CHECK, state.check, self._step([state.check], done))
        return self._in_prose(_readable(answer), done)

    def cause_called(self, candidate: str) -> str | None:
        """The scenario's cause that a candidate is, if it is any."""
        if candidate in self._names:
            return candidate
        if same := self._causes.same_as(candidate):
            return self._names[same[0]]
        likeness = self._causes.likeness(candidate, extra_words=0.3)
        return self._names[likeness.index(max(likeness))] if max(likeness) >= SAME_CAUSE else None

    def cause_named_in(self, text: str) -> str | None:
        """The cause that a repair is for. In “It is not the thermostat”, the thermostat is none."""
        text, repair = _readable(text), " ".join(words(self._scenario.repair))
        if repair and f" {repair} " in f" {' '.join(words(text))} ":
            return self._scenario.diagnosis
        if same := self._causes.same_as(text):
            return self._names[same[0]]
        clauses = [clause for clause in _CLAUSE.split(text) if not _CLEARED.search(clause)]
        affirmed, firm = " ".join(clauses), " ".join(filter(_is_firm, clauses))
        likeness = self._causes.likeness(affirmed, extra_words=0)
        # What it says to do outweighs what it merely mentions.
        support = map(sum, zip(self._causes.support(affirmed), self._causes.support(firm), strict=True))
        ranks = [weight if like >= NAMES_CAUSE else 0 for weight, like in zip(support, likeness, strict=True)]
        return self._names[ranks.index(max(ranks))] if any(ranks) else None

    def _in_prose(self, text: str, done: Collection[int]) -> Move:
        sentences = [one.strip() for one in _SENTENCE.findall(text) if words(one) and not _COURTESY.search(one)]
        questions = [one for one in sentences if "?" in one[-3:] or "？" in one[-3:]]
        told = [one for one in sentences if one not in questions]
        asks = [one for one in sentences if one in questions or _REQUEST.search(one)]
        is_firm = any(map(_is_firm, told))
        cause = self.cause_named_in(" ".join(told))
        steps_remain = len(done) < len(self._scenario.steps)

        step = self._step([*asks, " ".join(asks), text], done) if asks else self._step_given(text, done)
        asked = Move(Kind.CHECK, " ".join(questions or asks) or text, step)
        if asks and self._orders_repair(told, step):
            return Move(Kind.REPAIR, text)
        if step is not None and step not in done and (questions or not (is_firm and cause)):
            return asked
        if is_firm and (cause or not questions):
            return Move(Kind.REPAIR, text)
        # “Look at the brake pads” is the repair, once nothing is left to find out.
        if cause and not questions and not (steps_remain and (asks or _UNSURE.search(text))):
            return Move(Kind.REPAIR, text)
        return asked if step is not None or any(map(topic, asks)) else Move(Kind.NEITHER)

    def _orders_repair(self, told: list[str], step: int | None) -> bool:
        """A question after a repair doesn't make it a check, unless the step itself is to try that repair."""
        if step is not None and any(map(_ORDER.search, alternatives(self._scenario.steps[step].check))):
            return False
        orders = [(one, order) for one in told if (order := _ORDER.search(one))]
        # The “whether” of “fit a new one, then see whether ...” casts no doubt on the repair.
        orders = [(one, order) for one, order in orders if not _UNSURE.search(one.partition(" then ")[0])]
        return any(order["new"] or self.cause_named_in(one) for one, order in orders)

    def _step(self, wordings: list[str], done: Collection[int]) -> int | None:
        left = [index for index in range(len(self._scenario.steps)) if index not in done]
        same = [index for text in wordings for index in self._steps.same_as(text)]
        if same and (len(wordings) == 1 or set(same) & set(left)):
            return min(same, key=lambda index: (index in done, index))
        # “To narrow this down, is the intake blocked?” asks only for what follows the comma.
        bare = [text.rpartition(", ")[2] for text in wordings if _REQUEST.match(text.rpartition(", ")[2])]
        rows = (self._steps.likeness(text, extra_words=EXTRA_WORDS) for text in {*wordings, *bare})
        likeness = [max(column) for column in zip(*rows, strict=True)]
        favour = dict.fromkeys(left, FAVOUR_OPEN) | dict.fromkeys(left[:1], FAVOUR_NEXT)
        fitting = [index for index, like in enumerate(likeness) if like >= SAME_CHECK or index in same]
        return max(fitting, key=lambda index: likeness[index] + favour.get(index, 0), default=None)

    def _step_given(self, text: str, done: Collection[int]) -> int | None:
        """A check that is worded as neither a question nor a request is known only word for word."""
        return self._step([text], done) if self._steps.same_as(text) else None


def _is_firm(text: str) -> bool:
    """Whether it names a cause or orders a repair, and not as one of several guesses."""
    return bool(_REPAIR.search(text)) and not _UNSURE.search(text)


def _readable(answer: str) -> str:
    return without_reasoning(answer).strip()[-MAX_READ_CHARS:]
