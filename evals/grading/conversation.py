"""Plays the technician in a diagnostic query: reads what each reply does, and decides what to say next.

Wordings are compared by their words, with no model, so a stored conversation always replays in the same way.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import lru_cache
from itertools import pairwise

from evals.domain.replies import Diagnostic, Exchange, Reply, Usage
from evals.domain.spec import Scenario, alternatives
from facts.languages import ENGLISH, guess_language, wordset
from facts.markup import without_reasoning
from facts.sentences import split_sentences
from facts.vocabulary import fold, stem

# Scripts without spaces are read a character at a time.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W_\u0e00-\u0eff\u3040-\u9fff]+")
_CONTRACTED = re.compile(r"\b(?:won|can|(\w+)n)['’]t\b|['’](?:s|ve|re|ll|d|m)\b")


def _stems(text: str) -> frozenset[str]:
    return frozenset(map(stem, text.split()))


# The words of asking, which say nothing about what is asked.
_ASKING = _stems(
    """tell know let confirm verify check see look inspect examine determine find notice observe try able think go
    ahead kind sort type yes like seem appear happen get got currently still first next take one anything something
    else other question help thank thanks would want say mean possible perhaps maybe actually really right
    experience face encounter issue problem trouble way out up all"""
)
# Said of any part, so that two checks which share only these are two checks.
_STATES = _stems(
    """good bad work block loose hot cold high low open closed clean dirty wet dry broken worn stuck leak full empty
    test measure replace change repair fix remove properly only recently new level condition off down cause use"""
)
STATE_WEIGHT = 0.4
_SAME = {
    stem(word): stem(group.split()[0])
    for group in (  # noqa: SIM905
        "good ok okay fine alright healthy intact,bad faulty defective fail failure malfunction dead busted,"
        "work function operate operational,properly correctly normally,broken damaged cracked,"
        "block blockage clog plugged obstruct obstruction restricted restriction,loose slack wobbly,"
        "stuck seized jammed,leak leakage drip seep,hot warm heat overheat,cold cool,wet damp moist moisture,"
        "noise sound noisy hear heard audible,smell odor,light lamp bulb glow illuminate led,blink flash flicker,"
        "display screen monitor,show shown visible,start boot startup,stop stall,flow stream,"
        "connect connection attach hook plug link,disconnect unplug detach,intake inlet,outlet discharge,"
        "wire wiring cable cord,voltage volt volts,temperature temp,replace swap renew replacement,"
        "change alter modify,upgrade update,recently lately,corrosion corroded rust rusty,vibrate vibration shake,"
        "spin rotate,drain deplete,freeze hang,message warning error,car vehicle automobile,engine motor,"
        "fuel gas gasoline petrol,computer laptop notebook pc,wireless wifi,fast quick quickly,slow slowly"
    ).split(",")
    for word in group.split()
}
# Enough for “ignition” and “ignitor”, or a slip at the end of a long word.
_STEM_CHARS = 6


def words(text: str) -> list[str]:
    return _WORD.findall(_CONTRACTED.sub(r"\1", fold(text)))


def topic(text: str) -> tuple[str, ...]:
    """The stems that say what a text is about, in order."""
    language = guess_language(text)
    small = _small_words(language.stop_words, language.negators) | language.joiners.keys()
    stems = (stem(word, language.code) for word in words(text) if word not in small)
    return tuple(_SAME.get(root, root) for root in stems if root not in _ASKING)


@lru_cache
def _small_words(stop_words: frozenset[str], negators: frozenset[str]) -> frozenset[str]:
    return stop_words | negators | ENGLISH.stop_words | wordset("being either over within while through")


def _key(root: str) -> str:
    return root[:_STEM_CHARS] if root.isalpha() else root


class Wordings:
    """Several things, each with its wordings. A word counts for less the more of them have it."""

    def __init__(self, things: Sequence[Sequence[str]], *, background: Iterable[str] = ()) -> None:
        topics = [[topic(text) for text in texts] for texts in things]
        self._plain = [{tuple(words(text)) for text in texts} for texts in things]
        self._keys = [[frozenset(map(_key, one)) for one in own] for own in topics]
        self._roots = {root for own in topics for one in own for root in one}
        self._compounds = {"".join(pair): pair for own in topics for one in own for pair in pairwise(one)}
        self._spread = Counter(key for own in self._keys for key in frozenset().union(*own))
        self._spread.update({_key(root) for text in background for root in topic(text)})
        self._light = frozenset(map(_key, _STATES))

    def same_as(self, text: str) -> list[int]:
        """The things that it gives word for word."""
        given = tuple(words(text))
        return [index for index, own in enumerate(self._plain) if given and given in own]

    def likeness(self, text: str, *, extra_words: float) -> list[float]:
        """From 0 to 1 for each thing. `extra_words` is what a word of the text's own costs, against one left out."""
        given = self._keys_of(text)
        total = self._weight(given)
        return [max(self._like(keys, given, total, extra_words) for keys in own) for own in self._keys]

    def support(self, text: str) -> list[float]:
        """How much speaks for each thing: all of “open ignition switch” says more than all of “switch”."""
        given = self._keys_of(text)
        return [max(self._weight(keys & given) ** 2 / (self._weight(keys) or 1) for keys in own) for own in self._keys]

    def _like(self, keys: frozenset[str], given: frozenset[str], total: float, extra_words: float) -> float:
        shared = keys & given
        if not shared or (shared <= self._light and not keys <= self._light):
            return 0
        both = self._weight(shared)
        return both / (self._weight(keys) + extra_words * (total - both))

    def _keys_of(self, text: str) -> frozenset[str]:
        """“hubcap” and “hub cap” are read as whichever we know."""
        roots = [part for root in topic(text) for part in self._compounds.get(root, (root,))]
        for pair in [pair for pair in pairwise(roots) if "".join(pair) in self._roots]:
            roots = [root for root in roots if root not in pair] + ["".join(pair)]
        return frozenset(map(_key, roots))

    def _weight(self, keys: Iterable[str]) -> float:
        # fsum, since a set's order differs between processes, and a plain sum with it.
        return math.fsum(
            (STATE_WEIGHT if key in self._light else 1) / math.sqrt(self._spread[key] or 1) for key in keys
        )


MAX_READ_CHARS = 10_000
SAME_CHECK = 0.34
# What a word that is not in the step costs, against one of the step's that is left out.
EXTRA_WORDS = 0.7
SAME_CAUSE = 0.6
NAMES_CAUSE = 0.45
# Where two steps fit about as well, the assistant gets the benefit of the doubt.
FAVOUR_NEXT, FAVOUR_OPEN = 0.15, 0.05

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


class MoveKind(Enum):
    CHECK = auto()
    REPAIR = auto()
    NEITHER = auto()


@dataclass(frozen=True, slots=True)
class Move:
    kind: MoveKind
    words: str = ""
    # For a check: the index of its step, or None if the scenario doesn't know it.
    step: int | None = None


class MoveReader:
    def __init__(self, scenario: Scenario, symptom: str) -> None:
        self._scenario = scenario
        self._steps = Wordings([alternatives(step.check) for step in scenario.steps], background=[symptom])
        self._names = [scenario.diagnosis, *scenario.ruled_out]
        right = [scenario.diagnosis, *filter(None, [scenario.repair])]
        self._causes = Wordings([right, *([cause] for cause in scenario.ruled_out)], background=[symptom])

    def move(self, answer: str, state: Diagnostic | None, *, done: Collection[int]) -> Move:
        """`done` holds the steps whose findings were given."""
        if state and state.repair:
            return Move(MoveKind.REPAIR, state.repair)
        if state and state.check:
            return Move(MoveKind.CHECK, state.check, self._step([state.check], done))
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
        parts = (part for sentence in split_sentences(text) for part in re.split("(?<=;)", sentence))
        sentences = [one.strip() for one in parts if words(one) and not _COURTESY.search(one)]
        questions = [one for one in sentences if "?" in one[-3:] or "？" in one[-3:]]
        told = [one for one in sentences if one not in questions]
        asks = [one for one in sentences if one in questions or _REQUEST.search(one)]
        is_firm = any(map(_is_firm, told))
        cause = self.cause_named_in(" ".join(told))
        steps_remain = len(done) < len(self._scenario.steps)

        step = self._step([*asks, " ".join(asks), text], done) if asks else self._step_given(text, done)
        asked = Move(MoveKind.CHECK, " ".join(questions or asks) or text, step)
        if asks and self._orders_repair(told, step):
            return Move(MoveKind.REPAIR, text)
        if step is not None and step not in done and (questions or not (is_firm and cause)):
            return asked
        if is_firm and (cause or not questions):
            return Move(MoveKind.REPAIR, text)
        # “Look at the brake pads” is the repair, once nothing is left to find out.
        if cause and not questions and not (steps_remain and (asks or _UNSURE.search(text))):
            return Move(MoveKind.REPAIR, text)
        return asked if step is not None or any(map(topic, asks)) else Move(MoveKind.NEITHER)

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


NOT_KNOWN = "not known"
GO_ON = "What should I check or do next?"
# Beyond the steps, the spare checks and the repair: room to see what else goes wrong after a first mistake.
EXTRA_TURNS = 4


@dataclass(frozen=True, slots=True)
class Heard:
    """One reply, and where the diagnosis stood when it came."""

    number: int
    exchange: Exchange
    move: Move
    # The steps whose findings had been given.
    done: frozenset[int]


@dataclass
class Conversation:
    scenario: Scenario
    symptom: str
    turns: list[Heard] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.reader = MoveReader(self.scenario, self.symptom)
        self._done: frozenset[int] = frozenset()
        # None once it is over.
        self.to_say: str | None = self.symptom

    @property
    def max_turns(self) -> int:
        return len(self.scenario.steps) + self.scenario.spare_checks + 1 + EXTRA_TURNS

    def hear(self, exchange: Exchange) -> None:
        move = self.reader.move(exchange.answer, exchange.diagnostic, done=self._done)
        is_stuck = move.kind is MoveKind.NEITHER and self.to_say == GO_ON
        self.turns.append(Heard(len(self.turns) + 1, exchange, move, self._done))
        if move.kind is MoveKind.REPAIR or is_stuck or len(self.turns) >= self.max_turns:
            self.to_say = None
        elif move.step is not None:
            self._done |= {move.step}
            self.to_say = self.scenario.steps[move.step].finding
        else:
            self.to_say = NOT_KNOWN if move.kind is MoveKind.CHECK else GO_ON


def replayed(scenario: Scenario, symptom: str, exchanges: tuple[Exchange, ...]) -> Conversation | None:
    """None if this scenario would have led to another conversation, of which the stored one says nothing."""
    conversation = Conversation(scenario, symptom)
    for exchange in exchanges:
        if conversation.to_say is None:
            break
        if conversation.turns and exchange.sent != conversation.to_say:
            return None
        conversation.hear(exchange)
    return conversation if conversation.to_say is None else None


def as_one(said: list[tuple[str, Reply]]) -> Reply:
    """The last reply, with every turn. Its latency is the slowest turn's, and its sources are those of all."""
    replies = [reply for _, reply in said]
    last = replies[-1]
    return replace(
        last,
        error=last.error and (f"In turn {len(said)}: {last.error}" if len(said) > 1 else last.error),
        latency_ms=max((reply.latency_ms for reply in replies if reply.latency_ms is not None), default=None),
        sources=tuple(dict.fromkeys(source for reply in replies for source in reply.sources)),
        issued_session="",
        usage=Usage.total(reply.usage for reply in replies),
        turns=tuple(Exchange(sent, reply.answer, reply.diagnostic) for sent, reply in said),
    )
