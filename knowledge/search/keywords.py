"""Keyword search: splitting a text into words and codes, the keys that it is indexed under, and BM25."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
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
# Search keeps “KX7-NET-ISO” whole, but the manual does use the word “ISO”.
NAME_PART = re.compile(r"-([a-z]{2,})\b")
MAX_DEPTH = 10
# PostgreSQL can't index a very long value.
MAX_KEY_CHARS = 100

Scores = NDArray[np.float32]

# BM25's usual constants: how soon repeats stop counting, and how much a long text is marked down.
K1, B = 1.2, 0.75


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


def count_keys(text: str, language: Language) -> Counter[str]:
    return Counter(chain.from_iterable(keys(word, language) for word in words(text) + spaced_codes(text)))


def stored_key(key: str) -> str:
    return key if len(key) <= MAX_KEY_CHARS else label("long", key)


def label(kind: str, name: str) -> str:
    """A key that finds chunks by something other than a word of theirs. No word has a colon."""
    return f"{kind}:{hashlib.sha256(name.encode(errors='surrogatepass')).hexdigest()[:24]}"


def labels(title: str, text: str) -> set[str]:
    return {
        *(label("section", name) for name in section_names(title)),
        *(label("heading", name) for name in (name_key(title), name_key(title.rpartition(" > ")[2])) if name),
        *(label("part", part) for part in NAME_PART.findall(f"{title}\n{text}".lower())),
    }


def name_key(name: str) -> str:
    """One spelling for a heading or a file's name, whatever its case and punctuation."""
    return " ".join(words(name.replace("-", " ")))


def section_key(heading: str) -> str:
    return " > ".join(" ".join(part.split()) for part in heading.casefold().split(">"))


def section_names(title: str) -> set[str]:
    """Every run of headings from a chunk's path."""
    path = section_key(title).split(" > ", MAX_DEPTH - 1)
    return {" > ".join(path[start:end]) for end in range(len(path) + 1) for start in range(end)}


def rarity(holders: float, chunks: int) -> float:
    return math.log1p((max(chunks - holders, 0) + 0.5) / (holders + 0.5))


def saturated(frequency: Scores) -> Scores:
    """Times the term's rarity, this is BM25."""
    return (K1 + 1) * frequency / (frequency + K1)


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
