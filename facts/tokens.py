"""Cut a sentence into words, numbers, codes and marks."""

import re
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from functools import lru_cache

from facts.languages import ENGLISH, Language
from facts.quantities import FRACTIONS, NUMERAL, Quantity
from facts.vocabulary import fold, key_of, stem


class TokenKind(Enum):
    WORD = auto()
    SIGN = auto()  # one character of a script without spaces
    NUMBER = auto()
    CODE = auto()
    MARK = auto()


WORD, SIGN, NUMBER, CODE, MARK = TokenKind
# Values of `Token.also` for a word's role: "off" in "turn off", and "maximum" in "maximum 25 Nm".
PARTICLE, LIMIT = "<particle>", "<limit>"


class Negation(IntEnum):
    NONE = 0
    DISTANT = 1  # "do not touch the impeller" says nothing against the impeller
    DIRECT = 2
    ABSENT = 3  # "without the filter"


@dataclass(slots=True, eq=False)
class Token:
    kind: TokenKind
    raw: str
    word: str  # folded
    key: str  # what it is matched by; empty for marks and small words
    start: int
    end: int
    # The later stages of reading fill in the rest.
    place: int = 0
    clause: int = 0
    also: str = ""  # a second key: "take" in "take the cover off" is also "remove"
    quantity: Quantity | None = None
    twin: Quantity | None = None  # the same amount again: 25 Nm (18 ft-lb)
    code: str = ""  # the 14 of "GPIO 2, 14 and 15" is also gpio14
    bound: str = ""  # "max" or "min"
    negation: Negation = Negation.NONE
    past_limit: Negation = Negation.NONE  # denied only past a limit: "never open it above 50 °C"
    is_version: bool = False  # so 2.10 is not 2.1
    muted: bool = False  # part of a question or a refusal, so it states nothing
    from_header: bool = False

    @property
    def is_value(self) -> bool:
        return self.quantity is not None or self.kind is CODE

    @property
    def is_signed(self) -> bool:
        return self.kind is CODE and self.word[-1] in "+-"


_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3007\u3041-\u309f\u3400-\u9fff\uac00-\ud7af"
_KATAKANA = "\u30a1-\u30fa\u30fc"
_LETTER = (
    rf"(?:[^\W\d_{FRACTIONS}¹²³⁰-⁹{_UNSPACED}{_KATAKANA}]|[\u00ad\u0300-\u036f\u064b-\u0652\u0900-\u0963\u0980-\u0dff])"
)
_REST = r"(?:(?!x\d)[A-Za-z0-9]){0,40}(?:-(?=[A-Z]{0,4}\d)[A-Za-z0-9]{1,20}|-[A-Z]{1,3}\b|\.\d{1,4}){0,8}"
_TOKEN = re.compile(
    # The first three groups take the commonest tokens early, since trying all the later ones is slow.
    r"(?=[^\s*_])(?:(?P<plain>[A-Za-z][a-z]{0,40}+(?:(?=[ ,;:])(?! clockwise)|(?<=[A-Za-z][a-z])(?=[.?)*]|\Z))"
    r"|V(?=[DA]C\b|[da]c\b))"
    r"|(?P<punctuation>[,;()]|\.(?![\d.]))|(?P<integer>[1-9]\d{0,2}(?= [A-Za-z]|\Z))"
    # A terminal's sign is part of its name: BAT-, Vin+, PV1(+).
    r"|(?P<signed>(?<!\d)(?!(?<=\d )[VAW][+-])(?:[A-Z]{1,5}\d?|V[a-z]{1,4}|Batt?)"
    r"(?:[+-](?![\w+>-]|/-|\.\d| (?:and|or) \w+-\w)|\([+-]\)))"
    r"|(?P<prefixed>(?i:counter|anti)[- ](?i:clockwise)|(?i:non|un|re|de|dis|anti)-[a-z]{3,40})"
    # Letters that come again after the next number are a unit: 12V-48V is a range.
    r"|(?P<code>(?P<lead>[A-Z]{1,8}|Err|(?!x|in|on|to|of|at|is|by|or)[a-z]{1,2})"
    rf"(?!-[\d.]{{1,8}} ?(?P=lead)\b)-?\d{_REST}"
    rf"|\d{{1,6}}(?!x)(?P<letters>[A-Z]{{1,3}}|w)(?!-[\d.]{{1,8}} ?(?P=letters)\b)-?\d{_REST}"
    rf"|\d{{3,9}}-[A-Z]{{1,4}}-?\d{_REST}|0x[0-9A-Fa-f]{{1,16}}"
    rf"|\d{{1,9}}(?:-\d{{1,9}}){{2}}{_REST}|\d{{5,9}}(?<!00)-\d{{2}}{_REST}|\d{{2,9}}-0\d{_REST}"
    r"|\d{1,4} ?: ?1(?![\d.,]\d|\d| \w)|\d{1,4}(?::\d{1,4}){1,2}|0\d{2,40}|\d{16,200}"
    # Addresses and versions, but not 1.500.000.
    r"|[1-9]\d{0,2}(?:\.(?:1\d\d|2[0-4]\d|25[0-5])\b){3}(?!\.\d)"
    r"|(?![1-9]\d{0,2}(?:\.\d{3}){2,5}(?!\.?\d))\d{1,3}(?:\.\d{1,3}\b){2,4})"
    r"|(?P<ordinal>\d{1,4}(?:st|nd|rd|th))"
    rf"|(?P<number>{NUMERAL})"
    r"|(?P<dotted>(?:[A-Za-z]\.){2,6}(?![a-z]))"
    # A capital after small letters starts a word that has lost its space.
    rf"|(?P<word>[A-Za-z][a-z]{{1,40}}(?=[A-Z][a-z]{{2}})|{_LETTER}{{1,64}}(?:'t\b|'s\b)?|[{_KATAKANA}]{{1,40}})"
    rf"|(?P<sign>[{_UNSPACED}])"
    r"|(?P<mark>\+/?-|[<>]=|->|\.{2,3}|.))"
)
_KINDS = {"code": CODE, "number": NUMBER, "integer": NUMBER, "sign": SIGN, "mark": MARK, "punctuation": MARK}
_ORDINALS = {
    word: f"{place}th"
    for place, word in enumerate(
        ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"), start=1
    )
}
_SMALL_SIGNS = frozenset("的了请个颗根把将应该需要是为在每个個本을를은는이가")
_NOT_IN_WORDS = str.maketrans("", "", " -.'")


def tokenize(text: str, language: Language, start: int = 0, end: int | None = None) -> list[Token]:
    return [
        Token(*_describe(match[0], match.lastgroup, language), *match.span())
        for match in _TOKEN.finditer(text, start, len(text) if end is None else end)
    ]


@lru_cache(maxsize=4096)
def _describe(raw: str, group: str, language: Language) -> tuple[TokenKind, str, str, str]:
    kind = _KINDS.get(group, WORD)
    word = fold(raw)
    if group == "signed":
        word = word.replace("(", "").replace(")", "")
        return CODE, raw, word, word
    if kind is CODE:
        word = (word[:-1] if raw.endswith("s") and raw[:-1].isupper() else word).replace("-", "").replace(" ", "")
        return kind, raw, word, word.removeprefix("v") if "." in word else word
    if kind is SIGN:
        # Hiragana mostly spells particles and endings.
        return kind, raw, word, "" if raw in _SMALL_SIGNS or "\u3041" <= raw <= "\u309f" else word
    if kind is not WORD:
        return kind, raw, word, word if kind is NUMBER else ""
    if group == "ordinal":
        return kind, raw, word, f"{word[:-2]}th"
    word = word.removesuffix("'s").translate(_NOT_IN_WORDS)
    if raw == "May":
        return kind, raw, word, word
    if word in language.stop_words or word in language.negators or word in language.joiners:
        return kind, raw, word, ""
    is_plural = len(raw) > 3 and raw[-1] == "s" and raw[:-1].isupper() and raw.isalpha()  # the stemmer misses NTCs
    return kind, raw, word, word_key(word[:-1] if is_plural else word, language)


def word_key(word: str, language: Language) -> str:
    return _ORDINALS.get(word) or key_of(word) if language is ENGLISH else stem(word, language.code)
