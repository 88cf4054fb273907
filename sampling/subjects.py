"""What a drafted question is about: the product that a manual describes, or the part that a heading names."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from facts.languages import wordset
from sampling import english

FEWEST_MENTIONS, FEWEST_KIND_MENTIONS = 3, 10
LONGEST_NAME = 5
LONGEST_COVER = 120

_KIND_OF_DOCUMENT = re.compile(
    r"\b(?:(?:user|owner|operator|service|hardware|installation|instruction|technical|reference|quick start)"
    r"(?:['’]?s)? )*(?:manual|guide|handbook|data ?sheet|specifications)\b",
    re.I,
)
_EDITION = re.compile(r"[:,©]|\b(?:rev|revision|version|edition|date|(?:19|20)\d\d)\b", re.I)
_COINED_NAME = re.compile(r"\b[Tt]he ([A-Z][a-z]*[A-Z][\w-]*\w(?: \d\b)?)")
_COMMON_ACRONYMS = wordset("ac api can cpu dc gpio hdmi id ip lan lcd led os pc pcb pwm sd uart ui url usb wifi")
# Words of headings that any manual may have.
_SECTION_WORDS = wordset(
    """additional advanced appendix basic capabilities care characteristic compliance condition configuration
    consideration datasheet description design detail electrical environment environmental example faq fcc general
    getting guide hardware important installation instruction interface introduction key main maintenance manual
    mechanical note overview performance physical precaution property quick reference requirement safety service setup
    software spec specification started summary tech technical tightening troubleshooting usage user warning"""
)
_DATA = re.compile(r"specifications|ratings|characteristics|conditions|data ?sheet|technical data", re.I)
_KINDS_OF_THING = english.ANY_PRODUCT | wordset("button case key mode screen")
_ANY_PRODUCT = "|".join(sorted(english.ANY_PRODUCT))
_PHRASE_END = rf"(?=[.,;:]| (?:{'|'.join(sorted(english.FUNCTION_WORDS))})\b)"
_LAST_NOUN = re.compile(rf"\b(?:the|your|an?|each) (?:[\w-]+ ){{0,3}}?([\w-]+){_PHRASE_END}")
# Equipment has many of each, so only the section tells which is meant.
_ONE_OF_MANY = re.compile(
    r"\bthe (?:area|bolt|button|cable|cap|component|connector|contact|cover|feature|function|hole|knob|lever|module|nut"
    rf"|part|screw|sensor|setting|surface|switch|system|terminal|valve|wire)(?:e?s)?(?:\?|{_PHRASE_END})"
)
_THE_PRODUCT = re.compile(
    rf"\b(?:the|my|this) (?!system)(?:{_ANY_PRODUCT})"
    r"(?=[?,]| (?:is|has|have|does|to|in|on|off|with|without|while|when|if|from|for|at|by|near|and|or|before|after)\b)"
)


@dataclass(frozen=True)
class Context:
    """Where a chunk stands: under its headings, in the manual of a product. The product may be unknown."""

    title: str
    product: str = ""

    @property
    def heading(self) -> str:
        return english.headings(self.title)[-1]

    @property
    def part(self) -> str:
        """The thing that the nearest headings name: “battery” under “Battery > Specifications”."""
        for heading in english.headings(self.title)[:-3:-1]:
            if not is_general(heading):
                return "" if self.product and self.product.lower() in heading.lower() else thing_named(heading)
        return ""

    @property
    def owner(self) -> str:
        """Whose weight or voltage a value here is. Empty under a heading such as “When towing”, which may change it."""
        nearest = english.headings(self.title)[-1 if _DATA.search(self.heading) else -2 :]
        is_products = all(is_general(heading) or self.product.lower() in heading.lower() for heading in nearest)
        return self.part or (self.product if is_products else "")


def is_general(heading: str) -> bool:
    return all(english.is_among(word, _SECTION_WORDS) for word in english.specific_words(heading))


def thing_named(heading: str) -> str:
    """“Gripper specifications” gives “gripper”. A task, a sentence or a list of things gives nothing."""
    kept = english.without_asides(heading).split()
    while kept and is_general(kept[-1]) and not kept[-1].isdigit() and kept[-1].lower() not in _KINDS_OF_THING:
        kept.pop()
    name = re.sub(r"(?i)^(?:basic|general|detailed) ", "", " ".join(kept))
    found = english.words(name)
    if not found or len(kept) > LONGEST_NAME or not re.fullmatch(r"[\w .-]+", name) or is_general(name):
        return ""
    is_action = found[0].endswith("ing") or re.search(r"(?:ing|ions?|[^e]ed)$", found[-1])
    return (
        ""
        if is_action or english.FUNCTION_WORDS.intersection(english.uncapitalised(name).split())
        else english.uncapitalised(name)
    )


def with_subject(question: str, context: Context) -> str:
    """Names the product in a question that names neither it nor a part."""
    question, product = english.first_person(question), context.product
    # One word of the name will do if it is the model's number.
    numbers = {word for word in english.words(product) if not word.isalpha() and not word.isdigit()}
    if not product or product.lower() in question.lower() or numbers.intersection(english.words(question)):
        return question
    if _THE_PRODUCT.search(question):
        return _THE_PRODUCT.sub(lambda _: f"the {product}", question)
    # “The dishwasher” adds nothing to a question that names anything.
    if _names_a_part(question) or (product.islower() and english.specific_words(question)):
        return question
    if ". " in question:
        return f"{product}: {english.lowered(question)}"
    if re.search(r"^Is | (?:on|in|if|when|while|before|after|without)\b| to\?", question):
        return f"On the {product}, {english.lowered(question)}"
    return f"{question.removesuffix('?')} on the {product}?"


def product_name(titles: Sequence[str], chunks: Sequence[tuple[str, str]], neighbours: Sequence[str] = ()) -> str:
    """What a manual calls its equipment, or nothing.

    `chunks` are its first headings and texts, and `neighbours` the texts of the pages in its folder.
    """
    texts = [english.without_marks(text) for _, text in chunks]
    text = " ".join(texts)
    # A cover page may give the title as its heading, or in a line or two.
    for heading, cover in chunks[:1]:
        lines = [line for line in cover.splitlines() if line] if len(cover) <= LONGEST_COVER else []
        models = [f"{found[1]} manual" for line in lines if (found := re.fullmatch(r"(?i:model):? (\S+)", line))]
        titles = [*titles, heading.partition(" > ")[0], *models, *lines, *map(" ".join, pairwise(lines))]
    titles = [english.without_marks(title.replace("_", " ")) for title in titles]
    named = (find(title, text) for find in (_before_manual, _repeated_from) for title in titles)
    name = next(filter(None, named), "") or _coined(neighbours, share=0.5) or _coined(texts, share=0.2)
    return name or _kind_of_product(text)


def nouns_in(texts: Iterable[str]) -> frozenset[str]:
    """The last words of phrases such as “the drive chain”, in the singular."""
    return frozenset(noun.removesuffix("s") for text in texts for noun in _LAST_NOUN.findall(text.lower()))


def has_unknown_subject(question: str, product: str, nouns: frozenset[str]) -> bool:
    """Whether it asks about “the switch”, or a heading such as “Audio” that no sentence treats as a thing."""
    if _ONE_OF_MANY.search(question):
        return True
    found = re.search(r"^What (?:is|are) (?!the torque).* (?:of|for) the (?:\S+ )*?([A-Za-z_]+)\?$", question)
    noun = found[1].lower() if found else ""
    return bool(noun and nouns) and noun not in product.lower() and noun.removesuffix("s") not in nouns


def _kind_of_product(text: str) -> str:
    """“dishwasher” or “Sea Otter”, if the manual speaks of it far more often than of any other thing."""
    counts = Counter(re.findall(rf"\b(?i:the|your|this) ([a-z]{{3,}}|[A-Z][a-z]+ [A-Z][a-z]+){_PHRASE_END}", text))
    things = [(noun, count) for noun, count in counts.most_common() if english.specific_words(noun)]
    (noun, count), (_, next_count) = [*things, ("", 0), ("", 0)][:2]
    return noun if count >= max(FEWEST_KIND_MENTIONS, 2 * next_count) else ""


def _before_manual(title: str, text: str) -> str:
    """“PX7 Pump: Service Manual” gives “PX7 Pump”, spelled as the text spells it."""
    parts = _KIND_OF_DOCUMENT.split(re.sub(r"-(?=[a-z])", " ", title))
    name = next(filter(None, (part.strip(" :|,–-") for part in parts)), "")
    if len(name.split()) >= LONGEST_NAME:
        # The words after a model number say what kind of thing it is.
        name = re.sub(r"(\d\S*) \D+$", r"\1", name)
    if len(parts) < 2 or is_general(name) or _EDITION.search(name) or len(name.split()) > LONGEST_NAME:
        return ""
    name = re.sub(rf"(?<=\w) (?:{_ANY_PRODUCT})$", "", name)
    # In lower case it is part of a command or a file name.
    spellings = Counter(found for found in re.findall(rf"\b{re.escape(name)}\b", text, re.I) if not found.islower())
    name = spellings.most_common(1)[0][0] if spellings else name
    if spellings.total() < FEWEST_MENTIONS:
        # A title that the text doesn't repeat may hold a slogan or a list of models. Only a model's number is sure.
        models = [word for word in name.split() if re.search(r"\d", word)]
        is_short = len(name.split()) <= (2 if any(not model.isdigit() for model in models) else 3)
        name = name if models and is_short else models[0] if len(models) == 1 and not models[0].isdigit() else ""
    return "" if name.islower() else name


def _repeated_from(title: str, text: str) -> str:
    """The words of the title that sentences keep using as a name."""
    tokens, mentions = title.split()[:12], Counter[str]()
    for start in range(len(tokens)):
        for end in range(start + 1, min(start + LONGEST_NAME, len(tokens)) + 1):
            name = " ".join(tokens[start:end])
            is_name = name[0].isupper() and not is_general(tokens[start]) and name.lower() not in _COMMON_ACRONYMS
            if is_name and tokens[end - 1].lower() not in english.FUNCTION_WORDS:
                count = len(re.findall(rf"\b(?:[Tt]he|[Yy]our) {re.escape(name)}(?![\w-]| [A-Z\d])", text))
                mentions[name] = count * (end - start) if count >= FEWEST_MENTIONS else 0
    return next((name for name, count in mentions.most_common(1) if count), "")


def _coined(texts: Sequence[str], *, share: float) -> str:
    """A name such as “the FarmBot” or “the BMS” that more than this share of the texts use."""
    names = (name for text in texts for name in dict.fromkeys(_COINED_NAME.findall(text)))
    users = Counter(name for name in names if _COMMON_ACRONYMS.isdisjoint(name.lower().split("-")))
    return next(
        (name for name, used in users.most_common(1) if used >= FEWEST_MENTIONS and used > share * len(texts)), ""
    )


def _names_a_part(question: str) -> bool:
    """Whether it names a part in two words, such as “the drive chain”, or a model by its number."""
    # Many products have a red light.
    question = re.sub(r"\b(?:red|green|blue|amber|yellow|status|old|new) ", "", question)
    pairs = re.findall(r"\b(?:the|an?|my) (?=([\w-]+ [\w-]+))", question)
    is_owned = re.search(r" (?:of|for) the (?:[\w.-]+(?: [\w.-]+)+|\S*\d\S*)\?", question)
    return bool(is_owned) or any(len(english.specific_words(pair)) == 2 for pair in pairs)
