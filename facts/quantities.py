"""Quantities: the value of a number in digits or words, units of measure, and when two amounts are the same."""

import math
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from text_to_num import text2num

from facts.verdicts import Span
from facts.vocabulary import fold

FRACTIONS = "¼½¾⅐⅑⅒⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"
NUMERAL = (
    rf"(?:\d{{1,4}}[ -](?=\d{{1,2}}/(?:2|3|4|8|16|32|64)(?!\d)))?\d{{1,3}}/[1-9]\d{{0,2}}(?![\d/]|[.,]\d)"
    rf"|(?:\d{{1,4}} ?)?[{FRACTIONS}]"
    r"|10⁻?[⁰¹²³⁴-⁹]{1,2}"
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
    if not text[-1].isdecimal():  # 10³
        power = 10.0 ** int(unicodedata.normalize("NFKC", text[2:]).replace("−", "-"))
        return power, min(power, 1)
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


@dataclass(frozen=True)
class Unit:
    symbol: str
    dimension: str
    size: float  # in the dimension's first unit
    zero: float = 0.0

    def convert(self, value: float, to: "Unit") -> float:
        return (value * self.size + self.zero - to.zero) / to.size


# Each unit is its symbol, its size and its other spellings, written without spaces, dots, hyphens or a plural s.
_TABLE = {
    "torque": """Nm 1 newtonmeter newtonmetre newtonmetro ньютонметр нм 牛米 牛顿米 ニュートンメートル
        | ft-lb 1.3558179 lbft ftlbf lbfft lbsft footpound poundfoot poundfeet footlb ftpound ft/lb lb/ft
        | in-lb 0.11298483 lbin inlbf lbfin lbsin inchpound poundinch poundinches inchlb in/lb
        | kgf·m 9.80665 kgm mkg | kgf·cm 0.0980665 kgcm | Ncm 0.01 | daNm 10 | kNm 1000""",
    "length": """m 1 meter metre metro 米 メートル м | mm 0.001 millimeter millimetre milimetro 毫米
        ミリ ミリメートル мм
        | cm 0.01 centimeter centimetre zentimeter centimetro 厘米 センチ см | µm 1e-6 um micron micrometer micrometre
        | km 1000 kilometer kilometre kilometern kilometro 公里 千米 км | in 0.0254 inch inches "
        zoll pouce pulgada 英寸
        | ft 0.3048 foot feet | yd 0.9144 yard | mi 1609.344 mile | thou 0.0000254 | nmi 1852 nauticalmile""",
    "volume": """L 1 liter litre litro litern ltr 升 公升 リットル л литр литра литров
        | mL 0.001 milliliter millilitre mililitro cc cm3 毫升 мл | cL 0.01 | dL 0.1 | m³ 1000 cubicmeter cubicmetre
        | qt 0.94635295 quart usqt usquart | gal 3.7854118 gallon usgal usgallon | pt 0.47317647 pint
        | fl.oz 0.02957353 fluidounce usfloz | imp.gal 4.54609 imperialgallon | imp.qt 1.1365225 imperialquart""",
    "mass": """kg 1 kilo kilogram kilogramm kilogramme kilogramo 公斤 千克 кг | g 0.001 gram gramm gramme gramo 克
        | mg 1e-6 milligram | lb 0.45359237 pound | oz 0.028349523 ounce | tonne 1000 metricton""",
    "pressure": """kPa 1 kilopascal 千帕 кпа | Pa 0.001 pascal | hPa 0.1 | MPa 1000 megapascal 兆帕 | bar 100 bares бар
        | mbar 0.1 millibar | psi 6.8947573 psig poundspersquareinch poundpersquareinch lb/in2 lbf/in2
        | atm 101.325 atmosphere | kgf/cm² 98.0665 kg/cm2
        | inHg 3.386389 "hg inchhg incheshg inofmercury inchofmercury inchesofmercury
        | mmHg 0.1333224 mmofmercury millimetersofmercury millimetresofmercury""",
    "temperature": """°C 1 C celsius centigrade degc degreec degreesc degreecelsius degreescelsius degreescentigrade
        °celsius gradcelsius degrescelsius gradoscelsius gradoscentigrados 摄氏度 °с
        | °F 0.5555555555555556 F fahrenheit degf degreef degreesf degreefahrenheit degreesfahrenheit °fahrenheit 华氏度
        | kelvin 1""",
    "angle": "° 1 deg degree grad degre grado 度",
    "time": """s 1 sec second sekunde sekunden seconde segundo 秒 秒钟 секунд | ms 0.001 millisecond msec
        | min 60 minute minuten minuto minuti 分钟 分 分間 минут
        | h 3600 hr hour operatinghour enginehour runninghour stunde stunden std betriebsstunden heure hora ore uur
          小时 个小时 時間 ч часов часа 시간 ساعت
        | day 86400 tag tage tagen jour dia 天 | week 604800 wk woche wochen semaine semana 周 週間
        | month 2629800 monat monate monaten mois mes meses 个月 ヶ月 か月 | year 31557600 yr jahr
        jahre jahren ans ano 年""",
    "voltage": """V 1 volt voltio 伏 伏特 ボルト вольт | mV 0.001 millivolt 毫伏 | kV 1000 kilovolt""",
    "current": """A 1 amp ampere amperio 安 安培 アンペア | mA 0.001 milliamp milliampere 毫安 | µA 1e-6
        ua microamp | kA 1000""",
    "resistance": """Ω 1 ohm ohmio 欧 欧姆 ом | kΩ 1000 kohm kiloohm kilohm | MΩ 1e6 megohm megaohm
        | mΩ 0.001 milliohm""",
    "power": """W 1 watt 瓦 вт | kW 1000 kilowatt 千瓦 квт | mW 0.001 milliwatt | MW 1e6 megawatt
        | hp 745.69987 horsepower bhp | PS 735.49875""",
    "energy": "Wh 1 watthour | kWh 1000 kilowatthour | J 0.000277777777778 joule | kJ 0.277777777778 | BTU 0.29307107",
    "charge": "Ah 1 amphour amperehour | mAh 0.001 milliamphour",
    "capacitance": "µF 1 uf microfarad | nF 0.001 nanofarad | pF 1e-6 picofarad",
    "frequency": "Hz 1 hertz | kHz 1000 kilohertz | MHz 1e6 megahertz | GHz 1e9 gigahertz",
    "rotation": """rpm 1 r/min rev/min revs/min revolutionsperminute revsperminute u/min tr/min min-1 /min 转 转/分
        回転 об/мин umdrehungen""",
    "speed": """km/h 1 kph kmh kilometersperhour kilometresperhour | mph 1.609344 milesperhour | m/s 3.6
        | knot 1.852 kt""",
    "flow": """L/min 1 lpm litersperminute litresperminute | L/h 0.016666666666666666 lph litersperhour litresperhour
        | gpm 3.7854118 gal/min gallonsperminute | gph 0.063090197 gal/h gallonsperhour | cfm 28.316847""",
    "force": "N 1 newton | kN 1000 kilonewton | lbf 4.4482216 | kgf 9.80665",
    "area": "mm² 1 sqmm squaremillimeter squaremillimetre | cm² 100 | m² 1e6 squaremeter squaremetre",
    "share": "% 1 percent pct prozent pourcent porciento | ppm 0.0001",
    "sound": "dB 1 decibel dba",
    "data rate": """Mbit/s 1 mbps megabitspersecond | kbit/s 0.001 kbps kilobitspersecond | bit/s 1e-6 bps baud bd
        bitspersecond | Gbit/s 1000 gbps gigabitspersecond""",
    "data": "MB 1 megabyte | kB 0.001 kilobyte | GB 1000 gigabyte | TB 1e6 terabyte",
}
_ZEROS = {"°F": -160 / 9, "kelvin": -273.15}
_SEPARATORS = str.maketrans("", "", " .-·⋅•∙・*")
_UNITS = [
    (Unit(symbol, dimension, float(size), _ZEROS.get(symbol, 0.0)), aliases)
    for dimension, units in _TABLE.items()
    for symbol, size, *aliases in map(str.split, units.split("|"))
]
_CASED = {unicodedata.normalize("NFKC", unit.symbol): unit for unit, _ in _UNITS}  # mW is not MW
# Reversed, so that the first unit with a spelling keeps it.
_FOLDED = {
    fold(name).translate(_SEPARATORS): unit for unit, aliases in reversed(_UNITS) for name in (unit.symbol, *aliases)
}
_BEGINNINGS = {alias[:length] for alias in _FOLDED for length in range(1, len(alias) + 1)}


@lru_cache(maxsize=8192)
def unit_named(spelling: str) -> Unit | None:
    if cased := _CASED.get(unicodedata.normalize("NFKC", spelling)):
        return cased
    name = fold(spelling).translate(_SEPARATORS)
    return _FOLDED.get(name) or (_FOLDED.get(name[:-1]) if len(name) > 2 and name[-1] == "s" else None)


@lru_cache(maxsize=8192)
def begins_unit(spelling: str) -> bool:
    return fold(spelling).translate(_SEPARATORS) in _BEGINNINGS or unit_named(spelling) is not None


# A converted value that is off by more than this share is a different value, however it was rounded.
_WORST_ROUNDING = 0.055
_ROUND_FIGURE = 0.01  # 60 psi is 413.7 kPa, and manuals print 410
_OUNCE, _FLUID_OUNCE = _FOLDED["oz"], _FOLDED["floz"]


@dataclass(frozen=True, slots=True)
class Quantity:
    value: float
    unit: Unit | None
    span: Span
    high: float | None = None  # a range runs from value to high
    tolerance: float = 0.0
    step: float = 1.0  # the size of the last digit written

    @property
    def dimension(self) -> str:
        return self.unit.dimension if self.unit else ""

    @property
    def ends(self) -> tuple[float, float]:
        if self.high is not None:
            return self.value, self.high
        return self.value - self.tolerance, self.value + self.tolerance


def agrees(expected: Quantity, given: Quantity) -> bool:
    """An added tolerance doesn't change a value, but one that is expected must be there."""
    if expected.high is None and given.high is None and not expected.tolerance:
        return same_amount(expected.value, expected, given.value, given)
    return all(same_amount(a, expected, b, given) for a, b in zip(expected.ends, given.ends, strict=True))


def within(inner: Quantity, outer: Quantity) -> bool:
    if inner.dimension != outer.dimension:
        return False
    low, high = outer.ends
    ends = [inner.unit.convert(end, outer.unit) if inner.unit and outer.unit else end for end in inner.ends]
    return all(low - 1e-9 <= end <= high + 1e-9 for end in ends)


def same_amount(a: float, expected: Quantity, b: float, given: Quantity) -> bool:
    """Whether `a`, in the unit of `expected`, is `b` in the unit of `given`. Only a conversion may be rounded."""
    ours, theirs = expected.unit, given.unit
    if ours is None or ours is theirs or (ours.dimension == "angle" and given.dimension == "temperature"):
        return _equal(a, b)
    if theirs is _OUNCE and ours.dimension == "volume":
        theirs = _FLUID_OUNCE
    if theirs is None or ours.dimension != theirs.dimension:
        return False
    back, forth = theirs.convert(b, ours), ours.convert(a, theirs)
    if math.isclose(a, back, rel_tol=1e-6, abs_tol=1e-9):
        return True
    if _is_rescaling(ours, theirs):
        return False
    if ours.dimension != "temperature" and abs(back - a) > _WORST_ROUNDING * abs(a):
        return False
    return (
        abs(forth - b) <= given.step * 0.51
        or (abs(back - a) <= expected.step * 0.51 and abs(back - a) <= abs(a) * _WORST_ROUNDING / 2)
        or (b % 5 == 0 and abs(forth - b) <= _ROUND_FIGURE * abs(b))
    )


def _equal(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-12, abs_tol=1e-12)


def _is_rescaling(a: Unit, b: Unit) -> bool:
    """Millimetres to centimetres, or feet to inches, leaves nothing to round."""
    ratio = max(a.size, b.size) / min(a.size, b.size)
    return a.zero == b.zero and math.isclose(ratio, round(ratio), rel_tol=1e-6)
