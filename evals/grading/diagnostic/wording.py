"""How alike two wordings of a check or a cause are. It needs no model, so a verdict never drifts."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

from facts.languages import ENGLISH, guess_language, wordset
from facts.stems import fold, stem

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
