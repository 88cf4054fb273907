"""Masks email addresses, phone numbers and card numbers in a text, and keeps part numbers, codes and amounts.

Every pattern is bounded, so the time is linear in the text's length.
"""

import re
from collections.abc import Callable
from functools import cache, partial

from phonenumbers import PhoneMetadata

from facts.quantities import unit_named
from facts.vocabulary import PARTS, key_of, keys

EMAIL, PHONE, CARD = "[email]", "[phone]", "[card]"

Mask = Callable[[str], str]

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
# Most texts have no seven digits in a row, and need none of the slower patterns.
_LONG_NUMBER = re.compile(rf"\d(?:[{_SPACE}.()/{_DASH}]{{0,3}}+\d){{6}}")
_CARD = re.compile(
    rf"""(?=[2-6]){_EDGE}(?:\d{{14,19}}
      | \d{{4}}(?P<gap>{_GAP})(?:\d{{4}}(?P=gap)\d{{4}}(?P=gap)\d{{4}}|\d{{6}}(?P=gap)\d{{4,5}})
    )(?![a-zA-Z\d_]|[-.]\d|-[a-zA-Z])""",
    re.VERBOSE,
)
# The first digits and the lengths that card networks use. An IMEI has the same checksum, but not these.
_ISSUED = re.compile(r"(?:4\d|5[1-5]|2[2-7]|35|6[045])\d{14}|3[47]\d{13}|3[068]\d{12}|62\d{14,17}|4\d{18}")
_NAMED_AS_SERIAL = re.compile(r"\b(?:part|serial|[ps]/?n)(?:[\s:#.]{1,3}(?:number|no|is)){0,2}[\s:#.]{0,3}$", re.I)
# Patterns that are almost always phone numbers.
_PHONE = re.compile(
    rf"""(?=[\d(+]){_EDGE}(?!{_DATE})(?:
        \(?\+(?!\d+\.\d+[{_SPACE}{_DASH}/])[1-9](?:(?:{_GAP}|{_GAP}?\(|\){_GAP}?)?\d){{7,15}}  # +44 (0)20 7946 0958
      | (?:1{_GAP}?)?\([2-9]\d\d\){_GAP}?\d{{3}}{_GAP}?\d{{4}}  # (415) 555-0132
      | (?:1{_GAP})?[2-9]\d\d(?P<gap>{_GAP})\d{{3}}(?:(?P=gap)|-)\d{{4}}  # 415-555-0132
      | (?=(?:[{_SPACE}()/]{{0,2}}\d){{10}})(?:\(0\d{{1,4}}\)[{_SPACE}]?|0\d{{1,4}}[{_SPACE}/])
        \d{{2,8}}(?:[{_SPACE}]\d{{2,6}}){{0,3}}  # 020 7946 0958
    ){_END}""",
    re.VERBOSE,
)
# Patterns that part numbers have too. They count only if such a number is in use in one of the countries in `_PLANS`.
_NATIONAL = re.compile(
    rf"""(?=\d){_EDGE}(?!{_DATE})(?:
        (?P<american>1?[2-9]\d{{9}})  # 4155550132
      | (?P<unbroken>0[1-9]\d{{8,10}})  # 07911123456
      | (?P<halves>0[1-9]\d{{0,3}}(?:[.{_DASH}]|\ [-/]\ )\d{{6,8}})  # 0171-1234567
      | (?P<groups>0[1-9]\d{{0,3}}(?P<gap>[.{_DASH}])\d{{2,4}}(?:(?P=gap)\d{{2,4}}){{1,3}})  # 090-1234-5678
      | (?P<chinese>1[3-9]\d{_GAP}?\d{{4}}{_GAP}?\d{{4}})  # 138 0013 8000
      | (?P<indian>[6-9]\d{{4}}[{_SPACE}]\d{{5}})  # 98765 43210
    ){_END}""",
    re.VERBOSE,
)
# For each pattern: the trunk prefix, the countries whose mobile numbers count, and those whose landlines do.
# Nearly any digits are a German landline, and Bosch's part numbers are Australian mobiles, so those count less often.
_PLANS = {
    "american": ("1", "US CA", ""),
    "unbroken": ("0", "GB DE FR JP KR", ""),
    "halves": ("0", "GB DE AT NL SE IL IN", "GB DE NL SE IN"),
    "groups": ("0", "GB DE FR BE NL CH SE JP KR TW AU NZ ZA IL", "GB FR BE NL CH JP KR TW AU"),
    "chinese": ("", "CN", ""),
    "indian": ("", "IN", ""),
}
# Any other run of digits is a part number or a serial, unless the words before it say otherwise.
_ANNOUNCED = re.compile(
    rf"""(?P<words>\b(?:call|ring\ (?:me|us)|text|sms|(?:tele|cell)?phone|tel|(?!(?-i:pH))ph|mobile|fax|whatsapp
        |my\ cell|my\ number|(?:reach|contact)\ (?:me|us)|telefon|handy|tel[eé]fono|t[eé]l(?:[eé]phone)?)
        (?:[\s:.,\#]{{1,3}}(?:me|us|him|her|back|at|on|is|number|no)){{0,4}}[\s:.,\#]{{0,3}})
    (?!{_DATE}|{_DECIMALS})\(?\d(?:(?:{_GAP}|/|\){_GAP}?)?\d){{6,14}}{_END}""",
    re.VERBOSE | re.IGNORECASE,
)
# A full stop ends the sentence, unless it ends an abbreviation.
_CODE_WORDS = (
    r"(?:parts?|spares?|[ps]/?n\.?|serial|sku|mpn|oem|model|code|fault|error|order|item|article|art\.|kit|lot|batch"
    r"|firmware|version|catalog(?:ue)?|material|(?:teile|artikel|bestell)-?(?:nummer|nr\.?))"
)
# It may name a list: “parts 4155550132, 4155550133 and ...”.
_NAMED_AS_CODE = re.compile(
    rf"\b(?:{_CODE_WORDS}|(?:replaced|superseded) (?:by|with)|replaces|supersedes)"
    r"(?:[\s:#]{1,3}(?:numbers?|n[or]s?\.?|is|are)){0,2}[\s:#(]{0,3}(?:\d{10,12}(?:,? (?:and|or) |, )){0,5}$",
    re.IGNORECASE,
)
_CALLED_A_CODE = re.compile(
    rf" (?:is (?:the|an?|our) (?:\w+ )?{_CODE_WORDS}(?!\w)|replaces|supersedes|(?:is|was) (?:replaced|superseded)"
    r"|(?:is )?(?:in|out of) stock|fits?\b)",
    re.IGNORECASE,
)
# Unbroken digits beside one of these are its number, unless the text speaks of getting in touch.
_THINGS = PARTS | keys(
    "o-ring bearing belt valve impeller injector bolt nut screw thermostat motor nozzle spring bushing shaft assembly "
    "cartridge element blade pad module board harness actuator solenoid starter alternator"
)
_WORD_BEFORE, _WORD_AFTER = re.compile(r"([\w-]+) [#(]?$"), re.compile(r" ([\w-]+)")
_IN_TOUCH = re.compile(r"\b(?:call|phone|text|contact|reach|whatsapp|my (?:number|cell|mobile))", re.IGNORECASE)
_NEXT_WORD = re.compile(r" ?(?!(?:in|at|a|to|as|am|us)\b)[^\s\d.,;]{1,12}")


def mask(text: str, is_part_number: Callable[[str], bool] = lambda number: False) -> str:
    """`is_part_number` is asked about a number that could be either, when the words around it don't tell."""
    if "@" in text or "\uff20" in text:
        text = _EMAIL.sub(EMAIL, text)
    if not _LONG_NUMBER.search(text):
        return text
    text = _NATIONAL.sub(partial(_if_in_use, is_part_number=is_part_number), _without_plain_numbers(text))
    return _ANNOUNCED.sub(rf"\g<words>{PHONE}", text)


def doubtful_numbers(text: str) -> set[str]:
    """Those that look like phone numbers, though the text doesn't give them as such."""
    return {found[0] for found in _NATIONAL.finditer(_ANNOUNCED.sub("", _without_plain_numbers(text)))}


def _without_plain_numbers(text: str) -> str:
    return _PHONE.sub(_unless_technical, _CARD.sub(_if_card, text))


def _if_card(found: re.Match[str]) -> str:
    digits = re.sub(r"\D", "", found[0])
    is_card = _ISSUED.fullmatch(digits) and _passes_luhn(digits) and not _NAMED_AS_SERIAL.search(_before(found))
    return CARD if is_card and not _ends_in_unit(found) else found[0]


def _passes_luhn(digits: str) -> bool:
    doubled = digits[-2::-2].translate(str.maketrans("123456789", "246813579"))
    return sum(map(int, digits[::-2] + doubled)) % 10 == 0


def _if_in_use(found: re.Match[str], is_part_number: Callable[[str], bool]) -> str:
    digits = re.sub(r"\D", "", found[0])
    if len(digits) < 10 or not _numbers_in_use(str(found.lastgroup)).fullmatch(digits):
        return found[0]
    # Such as 3000000000 and 2147483647.
    is_round = found[0].isdigit() and (digits.endswith("00000") or (int(digits) + 1).bit_count() <= 2)
    is_named = _NAMED_AS_CODE.search(_before(found)) or (found[0].isdigit() and _is_of_a_part(found))
    return found[0] if is_round or is_named or _ends_in_unit(found) or is_part_number(found[0]) else PHONE


def _is_of_a_part(found: re.Match[str]) -> bool:
    before, after = _before(found), found.string[found.end() : found.end() + 60]
    if _IN_TOUCH.search(f"{before} {after}"):
        return False
    beside = filter(None, (_WORD_BEFORE.search(before), _WORD_AFTER.match(after)))
    return bool(_CALLED_A_CODE.match(after)) or any(key_of(word[1].lower()) in _THINGS for word in beside)


@cache
def _numbers_in_use(pattern: str) -> re.Pattern[str]:
    """The library's numbering plans as one expression. Parsing a number for each country is far slower."""
    prefix, mobiles, landlines = _PLANS[pattern]
    plans = [
        getattr(PhoneMetadata.metadata_for_region(country), kind).national_number_pattern
        for kind, countries in (("mobile", mobiles), ("fixed_line", landlines))
        for country in countries.split()
    ]
    return re.compile(f"(?:{prefix})?(?:{'|'.join(plans)})")


def _unless_technical(found: re.Match[str]) -> str:
    if found[0][0] in "+(":
        return PHONE
    return found[0] if _NAMED_AS_CODE.search(_before(found)) or (" " in found[0] and _ends_in_unit(found)) else PHONE


def _before(found: re.Match[str]) -> str:
    return found.string[max(0, found.start() - 90) : found.start()]


def _ends_in_unit(found: re.Match[str]) -> bool:
    """As “service at 250 500 1000 hours” does."""
    word = _NEXT_WORD.match(found.string, found.end())
    return bool(word and unit_named(word[0].strip(" )?!:")))
