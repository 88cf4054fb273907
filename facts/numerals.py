"""The value of a number, written in digits or in words."""

import re
import unicodedata
from functools import lru_cache

from text_to_num import text2num

FRACTIONS = "¼½¾⅐⅑⅒⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"
NUMERAL = (
    rf"(?:\d{{1,4}}[ -](?=\d{{1,2}}/(?:2|3|4|8|16|32|64)(?!\d)))?\d{{1,3}}/[1-9]\d{{0,2}}(?![\d/]|[.,]\d)"
    rf"|(?:\d{{1,4}} ?)?[{FRACTIONS}]"
    r"|[1-9]\d{0,2}(?:,\d{3}){1,5}(?!\d)(?:\.\d{1,9})?"
    r"|[1-9]\d{0,2}(?:\.\d{3}){1,5}(?!\d)(?:,\d{1,9})?"
    r"|[1-9]\d?(?:[ ']\d{2}0){1,3}(?![\d-])(?:[.,]\d{1,9})?"
    r"|(?<!\d,)\d{1,15},\d{1,3}(?!\d|[,.]\d)"
    r"|\d{1,15}(?:\.\d{1,15})?|(?<![\w.)])\.\d{1,15}"
)
SCALES = {"hundred": 1e2, "thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12, "dozen": 12}
HAN_DIGITS = {**{digit: value for value, digit in enumerate("零一二三四五六七八九")}, "两": 2, "〇": 0}
HAN_POWERS = {"十": 10, "百": 100, "千": 1000}
HAN_MYRIADS = {"万": 1e4, "萬": 1e4, "亿": 1e8, "億": 1e8}
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def is_ambiguous(text: str) -> bool:
    """Whether the text has a number such as 1,500, which depends on the writer's language."""
    return _AMBIGUOUS.search(text) is not None


@lru_cache(maxsize=8192)
def numeral(text: str, decimal_comma: bool = False) -> tuple[float, float]:
    """The value of a match of NUMERAL, and the size of its last digit."""
    if text[-1] in FRACTIONS:
        return float(text[:-1].strip() or 0) + unicodedata.numeric(text[-1]), 1 / 16
    if "/" in text:
        *whole, above, below = map(float, re.split("[ /-]", text))
        return sum(whole) + above / below, 1 / max(below, 16)
    text = text.replace(" ", "").replace("'", "")
    point = max(text.rfind("."), text.rfind(","))
    if point >= 0 and (
        text.count(text[point]) > 1 or (_AMBIGUOUS.fullmatch(text) and (text[point] == ",") != decimal_comma)
    ):
        point = -1
    places = len(text) - point - 1 if point >= 0 else 0
    return float(f"{text.replace(',', '').replace('.', '')}e-{places}"), 10.0**-places


@lru_cache(maxsize=8192)
def spelled(words: str, language: str) -> float | None:
    """The value of "twenty five" or "dreiundzwanzig"."""
    if language == "ru" or words in ("o", "oh", "nought"):
        return None
    try:
        return float(text2num(words, language))
    except ValueError:
        return None


def han_number(parts: list[str], decimal_comma: bool) -> tuple[float, float]:
    """The value of 一万五千 or 1万5000, given as characters and numerals, and the size of its last digit."""
    if len(parts) > 2 and all(part in HAN_DIGITS for part in parts):  # 二〇二四
        return float("".join(str(HAN_DIGITS[part]) for part in parts)), 1.0
    total = group = digit = step = 0.0
    for part in parts:
        if part in HAN_MYRIADS:
            scale = HAN_MYRIADS[part]
            total = (total * scale if total < scale else total) + (group + digit) * scale
            group, digit, step = 0, 0, step * scale
        elif part in HAN_POWERS:
            group, digit, step = group + (digit or 1) * HAN_POWERS[part], 0, step * HAN_POWERS[part]
        else:
            digit, step = (HAN_DIGITS[part], 0) if part in HAN_DIGITS else numeral(part, decimal_comma)
    if len(parts) > 2 and parts[-2] in HAN_MYRIADS and len(parts[-1]) == 1:  # 一万五 is 15,000
        digit *= HAN_MYRIADS[parts[-2]] / 10
    return total + group + digit, step or 1.0
