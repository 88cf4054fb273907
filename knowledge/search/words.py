"""Cuts a text into the words and codes that keyword search matches."""

import re
from collections.abc import Iterator
from functools import lru_cache

from facts.languages import Language
from facts.stems import fold, stem

_SIGNS = re.compile("[\u0e00-\u0eff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af]+")
# Python's \w leaves out the vowel marks of Indian scripts.
_RUN = r"[\w\u0900-\u0963\u0966-\u0dff]+"
# A fraction, or runs joined by hyphens and decimal points. A word after a code is not part of it: “E102-fault”.
_WORD = re.compile(rf"\d+/\d+\b|{_RUN}(?:(?:(?<!\d)-|-(?![a-z]{{4}})|\.(?=\d)){_RUN})*")
_PLAIN = str.maketrans(dict.fromkeys("‐‑‒–−", "-") | {"_": " "})
_CODE = re.compile(r"[a-z]+-?\d.*|\d+-?[a-z]+-?\d.*|\d+(?:-\d+){2,}.*|\d{5,}-\w+|0\d{2,}|\d{5,}+(?<!00)")
_SPACED_CODE = re.compile(r"\b([A-Z]{1,3}|Err) (\d+)\b(?![.,]\d)")


def words(text: str) -> list[str]:
    """Folded, in order. `E-102` and `Wi-Fi` are one word each; a script without spaces gives pairs of signs."""
    if not text.isascii():
        text = _SIGNS.sub(lambda run: f" {' '.join(_pairs(run[0]))} ", fold(text))
    return _WORD.findall(text.lower().translate(_PLAIN))


def _pairs(signs: str) -> Iterator[str]:
    return (signs[start : start + 2] for start in range(max(len(signs) - 1, 1)))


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
