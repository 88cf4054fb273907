"""Masks email addresses and phone numbers in a text, and keeps part numbers, codes and amounts."""

import re

from facts import quantities, read

EMAIL, PHONE = "[email]", "[phone]"

_EMAIL = re.compile(
    r"""(?<![\w.%+-])
    (?![\d.]+[a-z]{1,3}@\d)  # “35Nm@3000rpm.Is that right?”
    [\w.%+-]++(?:'[\w.%+-]++)?[@\uff20](?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,}""",
    re.VERBOSE | re.IGNORECASE,
)
_SPACE, _DASH = r" \u00a0\u202f", r"\u2010-\u2013\-"
_GAP = rf"[{_SPACE}.{_DASH}]"
_EDGE, _END = r"(?<![a-zA-Z\d_+])(?<![a-zA-Z\d]-)(?<!\d[./])", r"(?![a-zA-Z\d_]|[-./:]\d|-[a-zA-Z])"
_DATE = r"(?:\d\d?[-./ ]\d\d?[-./ ](?:19|20)\d\d|(?:19|20)\d\d[-./]\d\d?[-./]\d\d?|\d\d\.\d\d\.\d\d)(?![-./]?\d)"
_DECIMALS = rf"\d\d?\.\d\d?[{_SPACE}/{_DASH}]\d\d?\.\d\d?(?![.\d]?\d)"
# Patterns that are almost always phone numbers.
_PHONE = re.compile(
    rf"""{_EDGE}(?!{_DATE})(?:
        \(?\+(?!\d+\.\d+[{_SPACE}{_DASH}/])[1-9](?:(?:{_GAP}|{_GAP}?\(|\){_GAP}?)?\d){{7,15}}  # +44 (0)20 7946 0958
      | (?:1{_GAP}?)?\([2-9]\d\d\){_GAP}?\d{{3}}{_GAP}?\d{{4}}  # (415) 555-0132
      | (?:1{_GAP})?[2-9]\d\d(?P<gap>{_GAP})\d{{3}}(?:(?P=gap)|-)\d{{4}}  # 415-555-0132
      | (?=(?:[{_SPACE}()/]{{0,2}}\d){{10}})(?:\(0\d{{1,4}}\)[{_SPACE}]?|0\d{{1,4}}[{_SPACE}/])
        \d{{2,8}}(?:[{_SPACE}]\d{{2,6}}){{0,3}}  # 020 7946 0958
    ){_END}""",
    re.VERBOSE,
)
# Any other run of digits is a part number or a serial, unless the words before it say otherwise.
_ANNOUNCED = re.compile(
    rf"""(?P<words>\b(?:call|ring\ (?:me|us)|text|sms|(?:tele|cell)?phone|tel|(?!(?-i:pH))ph|mobile|fax|whatsapp
        |my\ cell|my\ number|(?:reach|contact)\ (?:me|us)|telefon|handy|tel[eé]fono|t[eé]l(?:[eé]phone)?)
        (?:[\s:.,\#]{{1,3}}(?:me|us|him|her|back|at|on|is|number|no)){{0,4}}[\s:.,\#]{{0,3}})
    (?!{_DATE}|{_DECIMALS})\(?\d(?:(?:{_GAP}|/|\){_GAP}?)?\d){{6,14}}{_END}""",
    re.VERBOSE | re.IGNORECASE,
)
# A full stop ends the sentence, unless it ends an abbreviation.
_NAMED_AS_CODE = re.compile(
    r"\b(?:parts?|[ps]/?n\.?|serial|sku|model|code|fault|error|order|item|kit|lot|batch|firmware|version)"
    r"(?:[\s:#]{1,3}(?:number|n[or]\.?|is)){0,2}[\s:#]{0,3}$",
    re.IGNORECASE,
)
_NEXT_WORD = re.compile(r" ?(?!(?:in|at|a|to|as|am|us)\b)[^\s\d.,;]{1,12}")


def mask(text: str) -> str:
    text = _PHONE.sub(_unless_technical, _EMAIL.sub(EMAIL, text))
    return _ANNOUNCED.sub(rf"\g<words>{PHONE}", text)


def _unless_technical(found: re.Match[str]) -> str:
    if found[0][0] not in "+(":
        before = found.string[max(0, found.start() - 30) : found.start()]
        if _NAMED_AS_CODE.search(before) or (" " in found[0] and _ends_in_unit(found)):
            return found[0]
    return PHONE


def _ends_in_unit(found: re.Match[str]) -> bool:
    """As “service at 250 500 1000 hours” does."""
    word = _NEXT_WORD.match(found.string, found.end())
    return bool(word and any(quantity.unit for quantity in quantities(read(f"5{word[0]}"))))
