"""Whether a text holds a negation, or opens with a prohibition. `polarity` finds which words a negation applies to."""

import re

from facts.languages import Language, guess_language
from facts.vocabulary import fold

# A pattern for the words that open a prohibition, as in "Never run it dry".
PROHIBITING = r"(?i:never|do not|don['’]t)"
_PROHIBITION = re.compile(rf"{PROHIBITING}\b")
_CONTRACTED = re.compile(r"\b(?:won|can|(\w+)n)['’]t\b", re.I)
_INABILITY = re.compile(r"\b(?:unable|fails? to)\b")
# The "no" of "no-start" negates nothing. Python's \w leaves out the vowel marks of Indian scripts.
_WORD = re.compile(r"[\w\u0900-\u0963\u0966-\u0dff]+(?:-\w+)*")


def has_negation(text: str, language: Language | None = None) -> bool:
    folded = fold(with_not_spelled_out(text))
    negators = (language or guess_language(text)).negators
    return not negators.isdisjoint(_WORD.findall(folded)) or _INABILITY.search(folded) is not None


def is_prohibition(text: str) -> bool:
    return _PROHIBITION.match(text) is not None


def with_not_spelled_out(text: str) -> str:
    """Turns "isn't" into "is not", and "won't" and "can't" into "not"."""
    return _CONTRACTED.sub(r"\1 not", text)
