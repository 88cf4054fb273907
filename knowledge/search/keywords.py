"""Keyword search: splitting a text into words and codes, indexing them, and scoring by BM25."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from facts.highlights import highlight
from facts.languages import Language, guess_language
from facts.vocabulary import fold, stem

_SIGNS = re.compile("[\u0e00-\u0eff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af]+")
# Python's \w leaves out the vowel marks of Indian scripts.
_RUN = r"[\w\u0900-\u0963\u0966-\u0dff]+"
# A fraction, or runs joined by hyphens and decimal points. A word after a code is not part of it: “E102-fault”.
_WORD = re.compile(rf"\d+/\d+\b|{_RUN}(?:(?:(?<!\d)-|-(?![a-z]{{4}})|\.(?=\d)){_RUN})*")
_PLAIN = str.maketrans(dict.fromkeys("‐‑‒–−", "-") | {"_": " "})
_CODE = re.compile(r"[a-z]+-?\d.*|\d+-?[a-z]+-?\d.*|\d+(?:-\d+){2,}.*|\d{5,}-\w+|0\d{2,}|\d{5,}+(?<!00)")
_SPACED_CODE = re.compile(r"\b([A-Z]{1,3}|Err) (\d+)\b(?![.,]\d)")


Scores = NDArray[np.float32]

# BM25's usual constants: how soon repeats stop counting, and how much a long text is marked down.
K1, B = 1.2, 0.75


class KeywordIndex:
    """One text for each chunk: its heading, its body, or its questions."""

    def __init__(self, texts: Sequence[str], languages: Sequence[Language]) -> None:
        postings: dict[str, array[int]] = defaultdict(partial(array, "i"))
        lengths = []
        for place, (text, language) in enumerate(zip(texts, languages, strict=True)):
            counts = Counter(chain.from_iterable(keys(word, language) for word in words(text) + spaced_codes(text)))
            lengths.append(counts.total())
            for key, count in counts.items():
                postings[key].extend((place, count))
        self._postings = dict(postings)
        length = np.array(lengths, dtype=np.float32)
        self._norms = 1 - B + B * length / (length[length > 0].mean() if length.any() else 1)

    def __contains__(self, key: str) -> bool:
        return key in self._postings

    def frequency(self, spellings: Iterable[str]) -> Scores:
        """For each chunk, how often it holds a term under any of its keys, allowing for the text's length."""
        counts = np.zeros_like(self._norms)
        for key in spellings:
            if key in self._postings:
                places, times = np.frombuffer(self._postings[key], dtype=np.intc).reshape(-1, 2).T
                counts[places] += times
        return np.divide(counts, self._norms, out=counts)


def words(text: str) -> list[str]:
    """Folded, in order. `E-102` and `Wi-Fi` are one word each; a script without spaces gives pairs of signs."""
    if not text.isascii():
        text = _SIGNS.sub(lambda run: f" {' '.join(_pairs(run[0]))} ", fold(text))
    return _WORD.findall(text.lower().translate(_PLAIN))


def spaced_codes(text: str) -> list[str]:
    """Codes that a manual prints with a space, “E 102”, as one word each."""
    return [f"{letters}{digits}".lower() for letters, digits in _SPACED_CODE.findall(text)]


def is_code(word: str) -> bool:
    """Whether a word has the shape of a fault code or a part number. An amount such as 12V has not."""
    return bool(_CODE.fullmatch(word))


def code_key(code: str) -> str:
    """One spelling for E-102, e102 and E 102."""
    return "".join(words(code)).replace("-", "")


@lru_cache(maxsize=2**17)
def keys(word: str, language: Language) -> tuple[str, ...]:
    """What a word is indexed under: nothing for a small word, and for a joined word the whole, then its parts."""
    parts = word.split("-")
    if is_code(word):
        return tuple(dict.fromkeys(["".join(parts), *filter(is_code, parts)]))
    if len(parts) > 1:
        whole = word if word[0].isdigit() else stem("".join(parts), language.code)
        return (whole, *(key for part in parts for key in keys(part, language)))
    return () if word in language.stop_words or word in language.joiners else (stem(word, language.code),)


def rarity(frequency: Scores) -> float:
    holders = np.count_nonzero(frequency)
    return float(np.log1p((len(frequency) - holders + 0.5) / (holders + 0.5)))


def bm25(frequency: Scores) -> Scores:
    return rarity(frequency) * (K1 + 1) * frequency / (frequency + K1)


def highlight_matches(text: str, matched: Iterable[str]) -> list[tuple[str, bool]]:
    """The text in pieces, each with whether it is a form of one of the `matched` words."""
    language = guess_language(text)
    wanted = {key for word in matched for key in (code_key(word), *keys(word, language)[:1])}
    marks = [
        (run.span(), True)
        for run in re.finditer(r"\w+(?:[-./]\w+)*", text)
        if any(key in wanted for word in words(run[0]) for key in keys(word, language))
    ]
    return highlight(text, marks, unmarked=False)


def _pairs(signs: str) -> Iterator[str]:
    return (signs[start : start + 2] for start in range(max(len(signs) - 1, 1)))
