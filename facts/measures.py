"""Join tokens into quantities: signs, number words, units, ranges, tolerances and second units."""

import re
from dataclasses import replace
from functools import lru_cache

from facts.languages import ENGLISH, Language, wordset
from facts.quantities import (
    HAN_DIGITS,
    HAN_MYRIADS,
    HAN_POWERS,
    SCALES,
    Quantity,
    Unit,
    begins_unit,
    han_number,
    numeral,
    spelled,
    unit_named,
)
from facts.tokens import CODE, MARK, NUMBER, SIGN, WORD, Token

_PERIODS = {
    word: (float(count), unit)
    for count, unit, *words in map(
        str.split,
        (
            *("1 h hourly", "1 day daily", "1 week weekly", "2 week fortnightly fortnight", "1 month monthly"),
            *("3 month quarterly", "6 month semiannually biannually", "1 year annually yearly", "2 year biennially"),
        ),
    )
    for word in words
}
_YEAR, _MONTH = unit_named("year"), unit_named("month")
_PARTS = {"half": 2, "halves": 2, "third": 3, "thirds": 3, "quarter": 4, "quarters": 4, "eighth": 8, "eighths": 8}
_NUMBER_WORDS = {"half": 0.5, "quarter": 0.25, "single": 1, "twice": 2, "pair": 2, "dozen": 12}
_STARTERS = frozenset({*_PERIODS, *HAN_DIGITS, *HAN_POWERS, *_NUMBER_WORDS})
_ONE_OF = wordset("a an every each per")
_PERIOD_STARTS = _ONE_OF | {*_PERIODS, "semi", "half"}
_COUNTERS = frozenset("个颗根次条只圈個本回枚つ")
_THROUGH = wordset("- ~ .. ... to through thru bis a al 至 到 до")
_BETWEEN = wordset("between zwischen entre tra tussen")
_MINUS = wordset("minus negative moins menos")
_LEADING = _ONE_OF | _MINUS | {"-", "semi"}
_AFTER_INCH = wordset("of from to at for on with is")
_VERSIONS = wordset("version versions versao versione versie firmware software release revision rev")
_HAN_SCALES = frozenset({*HAN_POWERS, *HAN_MYRIADS})
_NAME = re.compile(r"([A-Z]{2,8}|[A-Z](?=\d))(?:s|\d{1,3})?")
_COMPOUNDS = {("h", "min"), ("min", "s"), ("ft", "in")}
_SIZED = wordset("and or long wide deep thick high tall apart diameter drive socket wrench hose pipe gap clearance")
_IN_NUMBER_LIST = wordset(", and or & / pin pins")
_LONGEST_UNIT = 6  # tokens
_LONGEST_HAN = 24


def may_be_number(token: Token, language: Language) -> bool:
    if token.kind is NUMBER or token.word in _STARTERS:
        return True
    return token.kind is WORD and token.key != "" and _is_number_word(token.raw, language.code)


@lru_cache(maxsize=8192)
def _is_number_word(word: str, language: str) -> bool:
    return spelled(word.lower(), language) is not None


def join_quantities(tokens: list[Token], text: str, language: Language, *, decimal_comma: bool) -> list[Token]:
    """The tokens, with each quantity as one."""
    return _Joiner(tokens, text, language, decimal_comma).join()


def unit_at(tokens: list[Token], start: int) -> tuple[Unit | None, int]:
    """The longest unit that begins at a place, and the place after it."""
    found: tuple[Unit | None, int] = None, start
    spelling = ""
    for place in range(start, min(start + _LONGEST_UNIT, len(tokens))):
        token = tokens[place]
        spaced = place > start and token.start > tokens[place - 1].end
        if spaced and (token.kind is NUMBER or token.word in ("a", "is", "-", '"')):
            break
        spelling += token.raw
        if not begins_unit(spelling):
            break
        if token.word not in (".", "-") and (unit := unit_named(spelling)):
            following = tokens[place + 1] if place + 1 < len(tokens) else None
            if not (spaced and token.word == "in" and following and following.kind is WORD):
                found = unit, place + 1
    return found


class _Joiner:
    def __init__(self, tokens: list[Token], text: str, language: Language, decimal_comma: bool) -> None:
        self.tokens, self.text, self.language, self.decimal_comma = tokens, text, language, decimal_comma
        self.words = [token.word for token in tokens] + [""] * 6  # so that looking past either end finds nothing

    def join(self) -> list[Token]:
        joined: list[Token] = []
        done = 0
        for place, token in enumerate(self.tokens):
            if place < done or not (token.word in _LEADING or may_be_number(token, self.language)):
                continue
            if (found := self._quantity(place)) is None:
                continue
            quantity, after = found
            if code := self._code(place, quantity, after):
                token, after = code
            else:
                raw = self.text[slice(*quantity.span)]
                word = "".join(self.words[place:after])
                token = Token(NUMBER, raw, word, word, *quantity.span, quantity=quantity)
                token.twin, after = self._twin(quantity, after)
                label = place - 1 - (self.words[place - 1] in (":", ".", "is", "to"))
                token.is_version = not quantity.unit and self.words[label] in _VERSIONS
            joined += [*self.tokens[done:place], token]
            done = after
        joined += self.tokens[done:]
        if "x" in self.words:
            for before, token, following in zip(joined, joined[1:], joined[2:], strict=False):
                if token.word == "x" and before.quantity and following.quantity:  # 70x135 is 70×135
                    token.kind, token.key = MARK, ""
        if bare := [place for place, token in enumerate(joined) if token.quantity and not token.quantity.unit]:
            _share_units(joined, bare)
            _share_names(joined, bare)
        return joined

    def _touches(self, place: int) -> bool:
        """Whether no space stands before this token."""
        return 0 < place < len(self.tokens) and self.tokens[place - 1].end == self.tokens[place].start

    def _quantity(self, place: int) -> tuple[Quantity, int] | None:
        if (found := self._amount(place)) is None:
            return None
        first, after = found
        period = after + (self.words[after] == "times")
        is_frequency = not first.unit and first.value > 0 and (period > after or self.words[place] == "twice")
        if is_frequency and (found := self._amount(period)) and found[0].unit is _YEAR:  # twice a year is 6 months
            return Quantity(12 * found[0].value / first.value, _MONTH, (first.span[0], found[0].span[1])), found[1]
        after_up = after + (self.words[after : after + 2] == ["up", "to"])
        link = self.words[after_up]
        between = self.words[place - 1] in _BETWEEN and self.language.joiners.get(link) == "and"
        if link in ("±", "+/-", "+-") or self.words[after : after + 3] == ["plus", "or", "minus"]:
            if found := self._amount(after + (3 if link == "plus" else 1)):
                return _with_tolerance(first, found[0]), found[1]
        elif link in _THROUGH or between or (link == "—" and first.unit is None and self._touches(after)):
            found = self._amount(after_up + 1, signed=link != "-" or not self._touches(after + 1) or first.value < 0)
            if found and (whole := _range(first, found[0])):
                return whole, found[1]
        elif first.dimension in ("time", "length") and (found := self._amount(after + (link == "and"))):
            rest = found[0]
            if first.unit and rest.unit and (first.unit.symbol, rest.unit.symbol) in _COMPOUNDS:
                total = first.unit.convert(first.value, rest.unit) + rest.value
                return Quantity(total, rest.unit, (first.span[0], rest.span[1])), found[1]
        return first, after

    def _amount(self, start: int, *, signed: bool = True) -> tuple[Quantity, int] | None:
        """One number with its sign and unit."""
        words, place, sign = self.words, start, 1
        if words[place] in ("+", "plus"):
            place += 1
        elif words[place] in _MINUS or (words[place] == "-" and signed and self._is_minus(place)):
            place, sign = place + 1, -1
        if period := self._period(place):
            return period
        if (found := self._number(place)) is None:
            return None
        value, step, after = found
        unit, end = self._unit(after, value)
        if unit and words[end : end + 3] == ["and", "a", "half"]:
            value, end = value + 0.5, end + 3
        if unit is None and not self._counts(place, after):
            return None
        if words[end : end + 2] == ["below", "zero"]:
            sign, end = -1, end + 2
        return Quantity(sign * value, unit, (self.tokens[start].start, self.tokens[end - 1].end), step=step), end

    def _period(self, start: int) -> tuple[Quantity, int] | None:
        """A period with no number of its own: "quarterly", "every other week"."""
        words, after = self.words, start + 1
        if words[start] not in _PERIOD_STARTS:
            return None
        if words[start] in ("semi", "half") and words[after] == "-" and words[after + 1] in ("annually", "yearly"):
            (count, unit), after = _PERIODS["semiannually"], after + 2
        elif words[start] in _PERIODS:
            count, unit = _PERIODS[words[start]]
        elif (
            words[start] in _ONE_OF
            and words[after] == "quarter"
            and (words[start] != "a" or words[start - 1] == "once")
        ):
            if words[after + 1] in ("of", "turn", "hour", "-"):
                return None
            (count, unit), after = _PERIODS["quarterly"], after + 1
        elif words[start : start + 2] == ["every", "other"] and words[after + 1] in ("day", "week", "month", "year"):
            count, unit, after = 2, words[after + 1], after + 2
        else:
            return None
        return Quantity(count, unit_named(unit), (self.tokens[start].start, self.tokens[after - 1].end)), after

    def _is_minus(self, place: int) -> bool:
        if not self._touches(place + 1) or self.tokens[place + 1].kind is not NUMBER:
            return False
        return not self._touches(place) or self.tokens[place - 1].kind in (MARK, SIGN)

    def _number(self, place: int) -> tuple[float, float, int] | None:
        if place >= len(self.tokens):
            return None
        words, token, step = self.words, self.tokens[place], 1.0
        after = place + 1
        if token.kind is NUMBER and words[after] not in _HAN_SCALES:
            value, step = numeral(token.raw, self.decimal_comma)
        elif token.kind is NUMBER or token.word in HAN_DIGITS or token.word in HAN_POWERS:
            while after < min(place + _LONGEST_HAN, len(self.tokens)) and self._continues_han(place, after):
                after += 1
            parts = [part.raw if part.kind is NUMBER else part.word for part in self.tokens[place:after]]
            value, step = han_number(parts, self.decimal_comma)
        elif token.word in _ONE_OF:
            if words[after] not in SCALES and not (len(words[after]) > 2 and begins_unit(words[after])):
                return None
            value = 1
        elif token.word in _NUMBER_WORDS:
            value = _NUMBER_WORDS[token.word]
            after += value < 1 and words[after] == "of"
            after += value < 1 and words[after] in ("a", "an")
        elif found := self._spelled(place):
            value, step, after = found
        else:
            return None
        if words[after] == "k" and self._touches(after) and not unit_at(self.tokens, after)[0]:
            return value * 1000, step * 1000, after + 1
        if words[after] in SCALES:
            value, step, after = value * SCALES[words[after]], step * SCALES[words[after]], after + 1
        if words[after : after + 2] == ["and", "a"] and words[after + 2] in _PARTS:
            return value + 1 / _PARTS[words[after + 2]], 1 / 16, after + 3
        part = after + (words[after] == "-")
        if token.kind is WORD and words[part] in _PARTS and value < _PARTS[words[part]]:
            after = part + 1 + (words[part + 1] == "of")
            return value / _PARTS[words[part]], 1 / 16, after + (words[after] in ("a", "an"))
        return value, step, after

    def _continues_han(self, start: int, place: int) -> bool:
        word, before = self.words[place], self.words[place - 1]
        after_figure = self.tokens[place - 1].kind is NUMBER
        if self.tokens[place].kind is NUMBER:
            return before in _HAN_SCALES or before == "零"
        if word == "千" and unit_at(self.tokens, place)[0]:  # 二十五千米 is 25 km, and 一万五千米 is 15,000 m
            return place - 2 > start and self.words[place - 2] in HAN_MYRIADS and len(before) == 1
        if word in ("十", "百") and after_figure and place == start + 1:  # not 2十字, two cross-heads
            return word == "百" and self.words[place + 1] != "分"
        return word in _HAN_SCALES or (word in HAN_DIGITS and not after_figure)

    def _spelled(self, start: int) -> tuple[float, float, int] | None:
        best, phrase = None, []
        for place in range(start, min(start + 12, len(self.tokens))):
            word = self.tokens[place].raw.lower()
            if word == "-":
                continue
            phrase.append(word)
            if place > start and word in ("and", "et", "y", "e"):
                continue
            if (value := spelled(" ".join(phrase), self.language.code)) is None:
                break
            best = value, 1.0, place + 1
        if best and self.words[best[2]] == "point":
            value, step, after = best[0], 1.0, best[2] + 1
            while step > 1e-6 and (digit := spelled(self.words[after], "en")) is not None and digit < 10:
                value, step, after = value + digit * step / 10, step / 10, after + 1
            return (value, step, after) if step < 1 else best
        return best

    def _unit(self, after: int, value: float) -> tuple[Unit | None, int]:
        hyphen = self.words[after] == "-" and self._touches(after) and self._touches(after + 1)
        unit, end = unit_at(self.tokens, after + hyphen)
        if unit is None:
            return None, after
        if self.words[after - 1] in _ONE_OF and self.words[after - 2] not in ("half", "of", "quarter"):
            # "An hour" is a quantity; "a bar" and "a second bolt" are not.
            is_unit = unit.dimension in ("time", "volume") and len(self.words[after]) > 2 and unit.symbol != "s"
        elif end > after + hyphen + 1 or self._touches(after):
            is_unit = not (self.words[after] == "s" and value >= 1000) and not self._closes_quote(after)
        elif self.words[after] == "in":
            following = self.tokens[end] if end < len(self.tokens) else None
            is_unit = value % 1 > 0 or not following or following.kind is MARK or following.word in _AFTER_INCH
            is_unit = is_unit or (value < 100 and self.words[end] in _SIZED)
        else:
            is_unit = self.tokens[after].raw not in ("a", "c", "f", '"', "n", "um")
        return (unit, end) if is_unit else (None, after)

    def _closes_quote(self, place: int) -> bool:
        if self.words[place] != '"':
            return False
        before = next((p for p in range(place - 1, max(place - 30, -1), -1) if self.words[p] == '"'), None)
        return before is not None and not (self._touches(before) and self.tokens[before - 1].kind is not MARK)

    def _counts(self, place: int, after: int) -> bool:
        """Whether a number without a unit is one at all: not "a", "the old one" or the 一 of 一般."""
        token = self.tokens[place]
        if token.kind is SIGN:
            return self.words[after] in _COUNTERS
        if token.word in _ONE_OF:
            return after > place + 1
        if token.word == "one" and after == place + 1 and self.language is ENGLISH:
            counted = after < len(self.tokens) and self.tokens[after].key
            return bool(counted) or self.words[place - 1] in ("", "is", "only", "just", ":", "number")
        return True

    def _code(self, place: int, quantity: Quantity, after: int) -> tuple[Token, int] | None:
        """A bare number that turns out to be a code (12B) or a ratio (50 to 1)."""
        if quantity.unit or self.tokens[place].kind is not NUMBER or after != place + 1 or after >= len(self.tokens):
            return None
        following = self.tokens[after]
        if self._touches(after) and following.raw.isupper() and following.raw.isascii() and following.raw != "X":
            word, after = self.words[place] + following.word, after + 1
        elif self.words[after : after + 2] == ["to", "1"] and not unit_at(self.tokens, after + 2)[0]:
            word, after = f"{self.words[place]}:1", after + 2
        else:
            return None
        start, end = quantity.span[0], self.tokens[after - 1].end
        return Token(CODE, self.text[start:end], word, word, start, end), after

    def _twin(self, first: Quantity, after: int) -> tuple[Quantity | None, int]:
        if first.unit is None or self.words[after] not in ("(", "[", "/"):
            return None, after
        start = after + 1
        while self.words[start] in ("about", "approx", "approximately", "roughly", "around", "or", "~", "≈", "."):
            start += 1
        found = self._quantity(start)
        if not found or found[0].dimension != first.dimension or found[0].unit is first.unit:
            return None, after
        if self.words[after] == "/":
            return found if first.dimension != "time" else (None, after)
        return (found[0], found[1] + 1) if self.words[found[1]] in (")", "]") else (None, after)


def _range(low: Quantity, high: Quantity) -> Quantity | None:
    if low.unit and low.dimension != high.dimension and not (low.dimension == "angle" and high.unit):
        return None
    start = low.value
    if low.unit and high.unit and low.dimension == high.dimension:
        start = low.unit.convert(start, high.unit)
    if start >= high.value:
        return None
    return Quantity(start, high.unit, (low.span[0], high.span[1]), high.value, step=min(low.step, high.step))


def _with_tolerance(middle: Quantity, margin: Quantity) -> Quantity:
    unit, tolerance = middle.unit or margin.unit, margin.value
    if margin.dimension == "share" and middle.unit and middle.dimension != "share":
        tolerance *= abs(middle.value) / 100
    elif unit and margin.unit and unit.dimension == margin.dimension:
        tolerance *= margin.unit.size / unit.size
    return replace(middle, unit=unit, tolerance=tolerance, span=(middle.span[0], margin.span[1]))


def _share_units(tokens: list[Token], bare_places: list[int]) -> None:
    """In "27 and 18 Nm" the unit is both numbers'."""
    shared = -1
    for place in reversed(bare_places):
        if place + 2 >= len(tokens):
            continue
        bare, last = tokens[place].quantity, tokens[place + 2].quantity
        link = tokens[place + 1].word
        is_listed = link in ("and", "or", "/", "x", "×") or (link == "," and shared == place + 2)
        if bare and last and last.unit and not bare.unit and is_listed:
            counts = tokens[place + 1].word in ("x", "×") and bare.value < 10  # 3 x 10 mm bolts
            if not counts:
                tokens[place].quantity, shared = replace(bare, unit=last.unit), place


def _share_names(tokens: list[Token], bare_places: list[int]) -> None:
    """In "GPIO 2, 14 and 15" and "GPIO2/14" the name applies to every number."""
    name, done = "", 0
    for place in bare_places:
        token = tokens[place]
        if token.quantity and not token.quantity.unit and token.raw.isdigit():
            if labels := [before for before in tokens[done:place] if before.word not in _IN_NUMBER_LIST]:
                found = _NAME.fullmatch(labels[-1].raw)
                name = found[1].lower() if found else ""
            token.code, done = name and name + token.word, place + 1
