"""The English grammar that is needed to turn a manual's statement into a question."""

import re

from knowledge.fact_locations import quantities, terms

VERBS = frozenset(
    """add adjust align allow apply attach avoid bleed calibrate carry change charge check choose clean clear close coil
    configure connect decrease disable discard disconnect drain drill drop enable equalize exceed expose fill fit fix
    flush grease hang hold increase insert inspect install keep lay leave let lift lock loosen lower lubricate maintain
    measure mix modify mount move open operate place plug pour press prime pull push put raise refill reinsert reinstall
    release remove replace reset restart reuse rinse rotate route run secure select send set short-press shut shutdown
    slide spray start stop store switch test tighten top torque touch transport try turn unplug unscrew update use wait
    wash wear wipe""".split()  # noqa: SIM905
)
VERB = "(?i:{})".format("|".join(sorted(VERBS, key=len, reverse=True)))
_BY_GERUND = {f"{stem}ing": verb for verb in VERBS for stem in (verb, verb.removesuffix("e"), verb + verb[-1])}
_MEASURES = """voltage current power consumption temperature humidity weight dimensions size length width height
    capacity torque pressure speed frequency flow"""
_DIMENSIONS = {"rotation": "speed", "flow": "flow rate"}
# These apply to any product, so a question with only these words needs a subject added.
_PROPERTIES = terms(
    f"""maximum minimum max min nominal rated typical operating ambient storage self standard total input output
    shutdown recommended range {_MEASURES}"""
)
_CLAUSE_END = re.compile(
    r"[,;:!(]|\.(?!\d)| [-–—] | (?:so|because|since|if|when|while|as|that|which|such|until|unless|or"
    rf"|before|after|in order|depending|according|using|without|and(?= (?:then |{VERB} ))"
    r"|[a-z]+ing(?= the )|due|resulting"
    rf"|to(?= (?:{VERB}|prevent|ensure|provide|see|make|find|help|protect|reduce|get|smooth)\b))\b"
)
_ASIDE = re.compile(r" ?\([^()]*\)")
_NUMBERING = re.compile(r"^(?:step )?\d+(?:\.\d+)*[.:)]? +", re.I)
_NAME = re.compile(r"\b[Tt]he ([A-Z][a-z]*[A-Z][\w-]*\w)")
_FIRST_PERSON = {"you are": "I am", "your": "my", "you": "I"}


def lowered(phrase: str) -> str:
    """The phrase as written in the middle of a sentence. Names such as PoE or Raspberry Pi keep their capitals."""
    words = phrase.split()
    is_name = any(word[1:] != word[1:].lower() for word in words[:1]) or any(w.istitle() for w in words[1:2])
    return phrase if is_name and words[0] not in ("The", "A", "An") else phrase[:1].lower() + phrase[1:]


def clause(text: str) -> str:
    """The text up to where a reason, a condition or the next step begins."""
    return _CLAUSE_END.split(text, maxsplit=1)[0].strip()


def without_asides(text: str) -> str:
    return _ASIDE.sub("", text)


def first_person(text: str) -> str:
    return re.sub(r"\b(?:you are|your|you)\b", lambda found: _FIRST_PERSON[found[0]], text)


def headings(title: str) -> list[str]:
    return [_NUMBERING.sub("", heading) for heading in title.split(" > ")]


def as_task(heading: str) -> str:
    """“Removing the thermostat” gives “remove the thermostat”; a heading that names no task gives nothing."""
    first, _, rest = heading.partition(" ")
    verb = first.lower() if first.lower() in VERBS else _BY_GERUND.get(first.lower(), "")
    # Without an article, "Test wiring harness" and "Tightening torques" may as well be things.
    return f"{verb} {rest}" if verb and re.search(r"\b(?:the|an?|your) ", rest) else ""


def is_property(phrase: str) -> bool:
    return terms(phrase) <= _PROPERTIES


def names_a_measure(phrase: str) -> bool:
    return not terms(phrase).isdisjoint(terms(_MEASURES))


def names_a_part(text: str) -> bool:
    """Whether it names a part in two words, such as "the drive chain"."""
    pairs = re.findall(r"\bthe ([a-z-]+ [a-z-]+)", text)
    return any(len(terms(pair)) == 2 and not names_a_measure(pair) for pair in pairs)


def measure_word(dimension: str) -> str:
    """Empty where the unit doesn't tell: millimetres may be a gap, a depth or a diameter."""
    return _DIMENSIONS.get(dimension, dimension if dimension in _MEASURES.split() and dimension != "length" else "")


def names_in(text: str) -> list[str]:
    """Such as "the BMS" and "the FarmBot"."""
    return _NAME.findall(text)


def be(subject: str) -> str:
    return "are" if re.search(r"[^siu]s$", re.split(" (?:of|for|at) ", subject)[0]) else "is"


def leading_value(text: str) -> tuple[str, str, str] | None:
    """The quantity that the text starts with, its dimension, and what follows it."""
    found = quantities(text)
    if not found or not found[0].unit or text[: found[0].span[0]].strip(" <>≤≥~+±") not in ("", "between"):
        return None
    end = found[0].span[1]
    # Sizes such as 70 mm x 135 mm are one value.
    for more in found[1:]:
        if text[end : more.span[0]].strip() in ("x", "×"):
            end = more.span[1]
    return text[:end].removeprefix("between ").replace(" and ", " to "), found[0].dimension, text[end:]
