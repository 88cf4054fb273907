"""Draws queries from a manual and plants faults in them, by seeded chance. It uses nothing of the product."""

import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

# Model-written: a manual's word, and a technician's for it.
_PAIRS = """tv:telly remote:clicker screen:glass picture:visuals sound:noise volume:loudness battery:accumulator
    screws:fasteners screw:fastener belts:straps belt:strap wheels:rollers water:aqua seeds:kernels seed:kernel
    winter:offseason storing:mothballing clean:degunk tighten:snug loose:wobbly pressure:oomph motor:drivetrain
    temperature:warmth voltage:potential current:amperage power:juice cable:lead wires:leads connect:hitch
    connecting:hitching connection:hookup firmware:microcode software:code update:reflash reset:nuke delete:zap
    remove:yank install:sideload installation:fitment password:passphrase internet:web network:uplink apps:programs
    app:proggy channel:station channels:stations recording:taping record:tape settings:prefs speaker:squawker
    photos:snaps camera:shooter phone:handset device:gizmo devices:gizmos message:sms messages:texts call:ring
    board:card button:nub buttons:nubs cells:cans balancing:levelling protection:safeguard charging:topping
    maintenance:upkeep gantry:bridge tracks:rails vacuum:suction pump:blower timer:countdown voice:speech
    search:hunt lock:bolt mode:regime schedule:timetable caption:subs language:lingo account:login
    ethernet:rj45 supply:brick connector:socket fan:blower heat:warmth bed:planter raised:lifted"""
SLANG = dict(pair.split(":") for pair in _PAIRS.split())
_QUANTITY = re.compile(
    r"(?<![\w.,/-])(\d+(?:\.\d+)?) ?(?:mm|cm|m|V|mV|A|mA|W|Nm|°C|Mbps|MB|GB|GHz|MHz|psi|PSI|seconds|minutes|hours|days"
    r"|feet|inches|times)\b"
)
_WORD = re.compile(r"[A-Za-z]{5,}")
_FORMS = (
    "What about {} and {} in {}?",
    "{2}: what should I know about {0} and {1}?",
    "Tell me about {2}",
    "{} and {}?",
)
_CODES = ("E-{}", "F{}", "error {}", "P0{}", "ERR{}")
_CODE_FORMS = ("It shows {}. What now?", "What does {} mean?", "How do I clear {}?")


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    text: str


@dataclass(frozen=True)
class Case:
    section: Section
    line: str  # the sentence or row
    fact: str
    query: str
    suffix: str = ""  # to the query's id, where a section has several cases


@dataclass(frozen=True)
class Fault:
    means: str
    cause: str
    case: Case
    sections: list[Section] | None = None  # what takes the place of the case's section
    spoil: Callable[[str], str] = str
    # It has only taken if none of these chunks is among the sources: otherwise it is not the fault that was meant.
    hidden: list[str] = field(default_factory=list)
    or_declined: bool = False  # or if the assistant found nothing in them that matched the query
    edition: list[Section] = field(default_factory=list)  # sections of a second document
    is_dropped: bool = False  # the section is missing from the assistant's index, and not from the manual


def draw(sections: list[Section], asked: dict[str, list[str]], chance: random.Random) -> Iterator[Case]:
    """One case for each section with words that stand nowhere else. `asked` has real questions, by section."""
    everything = " ".join(" ".join(section.text.lower().split()) for section in sections)
    for section in sections:
        lines = [line.strip() for line in re.split(r"(?<=[.!?])\s+|\n", section.text) if len(_WORD.findall(line)) > 1]
        chance.shuffle(lines)
        # Rows and values are rare, so they are drawn first.
        lines.sort(key=lambda line: (not line.startswith("|"), not _QUANTITY.search(line)))
        for line in lines:
            words = _words_of(line, chance)
            others = [word for word in dict.fromkeys(_WORD.findall(line.lower())) if word not in words.lower()]
            # A row is asked for in the words of its table's header.
            if line.startswith("|") and (header := re.search(r"\|.*(?=\n\|[-: ]+\|)", section.text)):
                others = re.findall(r"[a-z]{3,}", header[0].lower())
            others = with_slang if len(with_slang := [word for word in others if word in SLANG]) > 1 else others
            if words and len(others) > 1 and everything.count(words.lower()) == 1:
                value = _QUANTITY.search(words)
                fact = value[0] if value and chance.random() < 0.4 else words
                made = chance.choice(_FORMS).format(*chance.sample(others, 2), section.title.rpartition(" > ")[2])
                yield Case(section, line, fact, chance.choice(asked.get(section.id, [made])))
                break


def _words_of(line: str, chance: random.Random) -> str:
    """A value with the words before it, or else four words in a row."""
    if value := _QUANTITY.search(line):
        before = re.search(r"(?:[A-Za-z]+ ){0,3}$", line[: value.start()])
        return (before[0] if before else "") + value[0]
    runs = re.findall(r"(?<!\S)(?=([A-Za-z]{4,} [A-Za-z]+ [A-Za-z]+ [A-Za-z]{4,})\b)", line)
    return chance.choice(runs) if runs else ""


def _other_value(case: Case, chance: random.Random) -> str:
    """The line, with the fact's number changed."""
    if not (value := _QUANTITY.search(case.fact)):
        return ""
    return case.line.replace(value[0], value[0].replace(value[1], f"{float(value[1]) + chance.randint(2, 9):g}"))


def split_table(case: Case, chance: random.Random) -> Fault | None:
    if not case.line.startswith("|") or "---" not in (above := case.section.text.partition(case.line)[0]):
        return None
    parts = _cut(case.section, len(above), "")
    return Fault("split a table", "chunking", case, parts, hidden=[parts[1].id])


def split_sentence(case: Case, chance: random.Random) -> Fault | None:
    if len(words := case.fact.split()) < 4:
        return None
    at = case.section.text.index(case.fact) + len(" ".join(words[:2]))
    return Fault("split a sentence", "chunking", case, _cut(case.section, at, chance.choice(["", case.section.title])))


def _cut(section: Section, at: int, title: str) -> list[Section]:
    return [replace(section, text=section.text[:at]), Section(f"{section.id}-rest", title, section.text[at:])]


def change_specification(case: Case, chance: random.Random) -> Fault | None:
    if not (line := _other_value(case, chance)):
        return None
    changed = replace(case.section, text=case.section.text.replace(case.line, line))
    return Fault("change a specification", "wrong_expectation", case, [changed])


def add_edition(case: Case, chance: random.Random) -> Fault | None:
    if not (line := _other_value(case, chance)):
        return None
    again = Section(f"{case.section.id}-2", case.section.title, case.section.text.replace(case.line, line))
    return Fault("add an edition", "conflict", case, edition=[again])


def remove_section(case: Case, chance: random.Random) -> Fault:
    return Fault("remove a section", "content_gap", case, [])


def spoil_answer(case: Case, chance: random.Random) -> Fault:
    line, refuses = _other_value(case, chance), chance.random() < 0.3
    return Fault(
        "spoil the answer",
        "generation",
        case,
        spoil=lambda answer: "Sorry, I don't know." if refuses else answer.replace(case.line, line),
    )


def swap_synonym(case: Case, chance: random.Random) -> Fault | None:
    query = re.sub(r"[A-Za-z]+", lambda word: SLANG.get(word[0].lower(), word[0]), case.query)
    fault = Fault(
        "swap in a synonym", "ontology", replace(case, query=query), hidden=[case.section.id], or_declined=True
    )
    return fault if query != case.query else None


def ask_by_code(case: Case, chance: random.Random) -> Fault:
    query = chance.choice(_CODE_FORMS).format(chance.choice(_CODES).format(chance.randint(101, 989)))
    return Fault("ask by a fault code", "fault_code", replace(case, query=query), hidden=[case.section.id])


def crowd_out(case: Case, chance: random.Random) -> Fault:
    """Pages of an index, which have the query's words and no answer."""
    words = " ".join(re.findall(r"\w+", case.query))
    pages = [Section(f"{case.section.id}-index{n}", words, f"{words}: see part {n}.") for n in range(1, 7)]
    return Fault("crowd it out", "retrieval", case, [case.section, *pages], hidden=[case.section.id])


# Each means, and how many are tried in one manual. Those that few cases allow choose first.
MEANS: list[tuple[Callable[[Case, random.Random], Fault | None], int]] = [
    (split_table, 4),
    (change_specification, 4),
    (add_edition, 3),
    (swap_synonym, 40),
    (remove_section, 3),
    (spoil_answer, 3),
    (split_sentence, 2),
    (crowd_out, 1),
    (ask_by_code, 3),
]


def plant(cases: list[Case], chance: random.Random) -> list[Fault]:
    """At most one fault to a section. The means take turns, so that a short manual gets some of each."""
    left, faults = chance.sample(cases, len(cases)), []
    for turn in range(max(most for _, most in MEANS)):
        for means in (means for means, most in MEANS if turn < most):
            if fault := next(filter(None, (means(case, chance) for case in left)), None):
                faults.append(fault)
                left = [case for case in left if case.section != fault.case.section]
    return faults
