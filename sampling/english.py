"""The English grammar that is needed to turn a manual's statement into a question."""

import re
from dataclasses import dataclass

from facts.languages import wordset
from knowledge.fact_locations import quantities

VERBS = wordset(
    """access activate add adjust align allow apply assemble assign attach avoid bleed block calibrate cancel carry
    change charge check choose clean clear click close coil configure connect copy cover create deactivate decrease
    delete detach disable disassemble discard disconnect download drag drain drill drive drop edit enable engage enter
    equalize exceed export expose fasten fill fit fix flush grease hang hold import increase inflate insert inspect
    install keep launch lay leave let lift lock loosen lower lubricate maintain make manage measure mix modify mount
    move open operate pair place plug pour power press prevent prime protect pull push put raise reattach reboot
    recharge reconnect record reduce refill renew reinsert reinstall release remove rename replace reset restart restore
    reuse rinse rotate route run save secure select send set share shut slide spray start stop store swipe switch take
    tap test tighten top torque touch transport turn twist uninstall unlock unmount unplug unscrew update upgrade use
    view wait wash wear wipe"""
)
VERB = "(?i:{})".format("|".join(sorted(VERBS, key=lambda verb: (-len(verb), verb))))
_BY_GERUND = {f"{stem}ing": verb for verb in VERBS for stem in (verb, verb.removesuffix("e"), verb + verb[-1])}

# Nouns for what a value measures.
MEASURES = wordset(
    """acceleration accuracy altitude amperage angle autonomy bandwidth bore capacity clearance consumption current
    delay depth diagonal diameter dimension displacement distance draw duration efficiency energy flow footprint force
    frequency gap grade height humidity impedance interval latency length level life lifetime limit load mass noise
    overhang payload period pitch play power precision pressure quantity radius range rate rating ratio reach
    repeatability resistance resolution runtime sensitivity size slack slope speed stroke temperature tension thickness
    threshold time timeout tolerance torque travel usage velocity view viscosity voltage volume wavelength weight
    wheelbase width"""
)
# They narrow a measure, and apply to any product.
QUALIFIERS = wordset(
    """abs absolute allowable allowed ambient average continuous default external full high idle input internal low max
    maximum min minimum nominal normal operating operation operational optimal output overall peak rated recommended
    relative required self shutdown standard standby startup storage supply total typical work working"""
)
# Nouns that stand for whatever the manual is about, or for nothing in particular.
ANY_PRODUCT = wordset("appliance board device equipment machine product robot system unit")
PLACEHOLDERS = ANY_PRODUCT | wordset(
    """action area button case component content data error feature field function icon information issue item key list
    menu message method mode number one option page parameter part problem procedure process result screen setting
    situation state step task thing type value way"""
)
FUNCTION_WORDS = wordset(
    """a about after an and any are as at be before between but by can could did do does during each for from has have
    how i if in into is it many may much must my no not of off ok often on onto or other out over per should so than
    that the then to under until up was what when where which while who why will with within without would you your"""
)

_DIMENSIONS = {"rotation": "speed", "flow": "flow rate", "mass": "weight", "charge": "capacity", "volume": "capacity"}
_PLAIN_DIMENSIONS = wordset("voltage current power temperature torque pressure speed frequency resistance")
_ASIDE = re.compile(r" ?\([^()]*\)")
_MARKS = re.compile(r"[®™*†‡]|\[\^?\d+\]|(?<=[a-z]{3})[¹²³⁴]|(?<=[A-Z]\d\d)[¹²³⁴]")
_NUMBERING = re.compile(r"^(?:(?:step|part|chapter|section|appendix|table) \w{1,3}\b|\d+(?:\.\d+)*)[.:)]?[ –-]+", re.I)
_FIRST_PERSON = {"you are": "I am", "you're": "I am", "you’re": "I am", "your": "my", "yourself": "myself", "you": "I"}
# A step is whole without its reason, its purpose or its timing.
_AFTER_STEP = re.compile(
    r",? (?:so|because|since|if|when|while|until|unless|before|after|in order to|as (?:shown|described|needed))\b"
    rf"|, (?:which|making|ensuring|taking)\b| to (?:{VERB}|ensure|see|make|find|help|get|confirm|begin|display)\b(?= )"
)
_NEXT_STEP = re.compile(rf"(?:,? and(?: then)?|,? then|,) (?={VERB} )")
_TWO_VERBS = re.compile(rf"\b({VERB}) and (?={VERB} )")
_BOUND = r"(?i:about|around|approx\.?|approximately|typically|up to|at least|at most|between|from|max\.?|min\.?)"
_BEFORE_VALUE = re.compile(rf"(?:{_BOUND} )?(?:[<>≤≥~±+]|\+/-)? ?(?:[\d.]+ ?[x×] ?)*")


@dataclass(frozen=True)
class Value:
    text: str
    dimension: str
    # The text that follows it.
    rest: str


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+(?:-[^\W_]+)*", text.lower())


def is_among(word: str, nouns: frozenset[str]) -> bool:
    return word in nouns or word.removesuffix("s") in nouns


def lowered(phrase: str) -> str:
    """The phrase as written in the middle of a sentence. Names such as PoE or Raspberry Pi keep their capitals."""
    first, *others = phrase.split() or [""]
    is_common = first.lower() in FUNCTION_WORDS | VERBS | QUALIFIERS
    is_name = first[1:] != first[1:].lower() or any(word[0].isupper() or word.isdigit() for word in others[:1])
    return phrase if is_name and not (is_common and first.istitle()) else phrase[:1].lower() + phrase[1:]


def uncapitalised(label: str) -> str:
    """A label or heading without its title case. “Max PoE Current” gives “max PoE current”."""
    # Capitals all through a long word are emphasis. A short one may be an abbreviation.
    plain = r"[A-Z][a-z]+(?:-[A-Z]?[a-z]+)*|[A-Z]{6,}|MAX|MIN"
    label = label.lower() if re.fullmatch(r"[A-Z]{3,}(?: [A-Z]{3,})+", label) else label
    return re.sub(rf"(?<![\w-])(?!Wi-Fi)(?:{plain})(?![\w-]| \d)", lambda word: word[0].lower(), label)


def without_asides(text: str) -> str:
    return _ASIDE.sub("", text)


def without_marks(text: str) -> str:
    """Without trademark signs and footnote marks. A star between numbers is no mark: 20*30 mm is a size."""
    plain = " ".join(_MARKS.sub("", re.sub(r"(?<=\d) ?\* ?(?=\d)", " x ", text)).split())
    return plain.replace("( ", "(").replace(" )", ")")


def first_person(text: str) -> str:
    text = re.sub(r"\b(to|for|with|from|at|of|near|behind|towards?) you\b", r"\1 me", text)
    return re.sub(r"\b(?:you are|you['’]re|yourself|your|you)\b", lambda found: _FIRST_PERSON[found[0]], text)


def headings(title: str) -> list[str]:
    return [without_marks(_NUMBERING.sub("", heading)).rstrip(":.") for heading in title.split(" > ")]


def as_task(heading: str) -> str:
    """“Removing the thermostat” gives “remove the thermostat”; a heading that names no task gives nothing."""
    first, _, rest = re.sub(r"^(?i:how to) ", "", heading).partition(" ")
    verb = first.lower() if first.lower() in VERBS else _BY_GERUND.get(first.lower(), "")
    # Without an article, "Test wiring harness" and "Tightening torques" may as well be things.
    has_object = re.match(r"(?i:(?:(?:up|on|off|out|down|to|in) )?(?:the|an?|your) )", rest)
    is_single = not re.search(r"[:?/,]| (?i:and|or) \w+ing\b", rest)
    return f"{verb} {uncapitalised(rest)}" if verb and has_object and is_single else ""


def steps_in(order: str) -> list[str]:
    """“Pull the guard off, then clean the blade to stop rust” gives both steps, without the purpose."""
    # “Press and hold” is one step.
    joined = _TWO_VERBS.sub("\\1\0", order.rstrip(".!"))
    steps = _NEXT_STEP.split(_AFTER_STEP.split(joined, maxsplit=1)[0])
    return [step[:1].lower() + step[1:].replace("\0", " and ").strip() for step in steps]


def head_noun(phrase: str) -> str:
    """“Gap” in “spark plug gap at idle”."""
    found = words(re.split(r" (?:of|for|at|in|on|with|without|per|during|from|to) |,", without_asides(phrase))[0])
    return found[-1] if found else ""


def is_measure(phrase: str) -> bool:
    return is_among(head_noun(phrase), MEASURES)


def specific_words(text: str) -> list[str]:
    """The words that could tell what a question is about."""
    general = MEASURES | QUALIFIERS | PLACEHOLDERS | FUNCTION_WORDS
    return [word for word in words(text) if not is_among(word, general) and not re.fullmatch(r"\d+|\w{4,}ly", word)]


def measure_word(dimension: str) -> str:
    """Empty where the unit doesn't tell: millimetres may be a gap, a depth or a diameter."""
    return _DIMENSIONS.get(dimension, dimension if dimension in _PLAIN_DIMENSIONS else "")


def be(subject: str) -> str:
    return "are" if re.search(r"[^siu]s$", head_noun(subject)) else "is"


def leading_value(text: str) -> Value | None:
    """The quantity that the text starts with. Sizes such as 70 mm x 135 mm are one value."""
    found = [one for one in quantities(text) if one.unit]
    if not found or not _BEFORE_VALUE.fullmatch(text[: found[0].span[0]]):
        return None
    end = found[0].span[1]
    for more in found[1:]:
        if text[end : more.span[0]].strip() in ("x", "×"):
            end = more.span[1]
    value = re.sub(rf"^(?:{_BOUND} |~ ?)", "", text[:end]).replace(" and ", " to ")
    return Value(value, found[0].dimension, text[end:])
