"""What an entailment model is asked and answers, and which texts it can read. The model itself is passed in."""

import re
import threading
from collections.abc import Callable
from typing import NamedTuple

from facts.languages import ENGLISH, guess_language, wordset

_NEEDED = "This check needs the entailment model."
_WORD = re.compile(r"[^\W\d_]{2,}")
_ONLY_ENGLISH = wordset("the and with you your this that should must not are from when then it be have has its if")
_FEWEST_WORDS = 3  # fewer say little about their language
_identifying = threading.Lock()


class Entailment(NamedTuple):
    """The chances that a premise entails a hypothesis, and that it contradicts it."""

    entailed: float
    contradicted: float


Entail = Callable[[str, str], Entailment]


class NoModel(Exception):
    """The model is needed and can't be had. The message says what to do."""


def no_model(premise: str, hypothesis: str) -> Entailment:
    raise NoModel(_NEEDED)


def is_english(text: str, entail: Entail) -> bool:
    """Terse text needs a classifier that takes a second to load, so like the model it is not used with `no_model`."""
    words = _WORD.findall(text[:2000].lower())
    letters = "".join(words)
    if sum(letter > "\u024f" for letter in letters) * 4 > len(letters):
        return False
    if guess_language(text) is not ENGLISH:
        return False
    if len(words) < _FEWEST_WORDS or not _ONLY_ENGLISH.isdisjoint(words):
        return True
    if entail is no_model:
        raise NoModel(_NEEDED)
    import py3langid

    with _identifying:  # or each thread would load it
        (_, best), *_ = ranks = py3langid.rank(" ".join(words))
    # A terse line of parts and values scores about alike in many languages.
    return best - dict(ranks)["en"] < 3 * len(words)
