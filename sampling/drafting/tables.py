"""Questions from the rows of tables."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from sampling.drafting import english
from sampling.drafting.drafts import Draft, Kind
from sampling.statements import Statement, cells

_NAMES_NOTHING = re.compile(r"|values?|spec(?:ification)?s?|data|ratings?|descriptions?|details?", re.I)
_REMARK = re.compile(r"comments?|notes?|remarks?", re.I)
_MEANING = re.compile(r"meaning|indicat(?:es|ion)|description", re.I)
_SYMPTOM = re.compile(r"symptom|problem|fault|trouble", re.I)
_CAUSE = re.compile(r"(?:possible |probable |likely )?causes?|problem|reason", re.I)
_UNIT_IN_HEADER = re.compile(r"(.+?)(?:, | [(\[])(\S+?)[)\]]?")
_CODE = re.compile(r"[A-Z]{1,4}-?\d{1,5}")
LONGEST_LABEL = 6


def from_table(rows: Sequence[Statement], *, heading: str, product: str) -> Iterator[Draft]:
    header = cells(rows[0].header)
    table = [row for row in (cells(row.text) for row in rows) if len(row) == len(header) > 1 and row[0]]
    repeats = Counter(row[0] for row in table)
    for column, name in enumerate(header[1:], 1):
        if _SYMPTOM.fullmatch(header[0]) and _CAUSE.fullmatch(name):
            yield from _causes([(row[0], row[column]) for row in table if row[column]])
        for row in table:
            label, cell = row[0], row[column]
            if repeats[label] > 1 or len(label.split()) > LONGEST_LABEL or not cell or _REMARK.fullmatch(name):
                continue
            if (_MEANING.fullmatch(name) and not english.leading_value(cell)) or (_CODE.fullmatch(label) and not name):
                yield from _meaning(header[0], label, cell, rows[0].lead_in)
            else:
                yield from from_pair(label, cell, column=name, heading=heading, product=product)


def from_pair(label: str, cell: str, *, column: str = "", heading: str, product: str) -> Iterator[Draft]:
    """A thing and its value."""
    if re.fullmatch(r"[-+\d.,– ]*\d", cell):
        if unit := _UNIT_IN_HEADER.fullmatch(column):
            column, cell = unit[1], f"{cell} {unit[2]}"
        elif unit := _UNIT_IN_HEADER.fullmatch(label):
            label, cell = unit[1], f"{cell} {unit[2]}"
    if not (value := english.leading_value(cell)) or english.leading_value(label):
        return
    thing, measure = english.lowered(label), column.lower() if column.istitle() else english.lowered(column)
    if not _NAMES_NOTHING.fullmatch(column):
        subject = f"{measure} for the {thing}"
    elif english.measure_word(value[1]) and not english.names_a_measure(thing):
        subject = f"{english.measure_word(value[1])} for the {thing}"
    elif english.is_property(thing):
        named = english.names_in(f"the {heading}")
        subject = f"{thing} of the {named[0] if named else product}" if named or product else thing
    else:
        subject = thing
    rule = "table" if column else "pair"
    yield Draft(f"What {english.be(subject)} the {subject}?", (value[0],), Kind.SPECIFICATION, rule)


def _meaning(column: str, label: str, cell: str, lead_in: str) -> Iterator[Draft]:
    if _CODE.fullmatch(label):
        question = f"What does {column.lower() or 'code'} {label} mean?"
    elif 0 < len(lead_in.split()) <= LONGEST_LABEL:
        question = f"What does it mean when the {english.lowered(lead_in.rstrip(':'))} is {english.lowered(label)}?"
    else:
        return
    yield Draft(question, (english.lowered(english.clause(cell)),), Kind.TROUBLESHOOTING, "meaning")


def _causes(pairs: list[tuple[str, str]]) -> Iterator[Draft]:
    causes: defaultdict[str, list[str]] = defaultdict(list)
    for symptom, cause in pairs:
        causes[symptom.rstrip(".")].append(english.lowered(english.clause(cause)))
    for symptom, found in causes.items():
        yield Draft(f"{symptom}. What could be the cause?", tuple(found[:3]), Kind.TROUBLESHOOTING, "symptom")
