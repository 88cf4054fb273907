"""Drafts queries from tables and from lines such as “Weight: 9 kg”. A fact is always a whole cell."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from facts.quantities import unit_named
from sampling import english
from sampling.drafts import DraftQuery, QueryType
from sampling.english import VERB, Value, is_measure, uncapitalised
from sampling.subjects import Context, is_general, thing_named

LONGEST_LABEL = 6
MOST_CAUSES = 3

INTERVAL = (
    r"(?P<interval>(?i:every (?:\d[\d,–-]* |\w+ )?(?:operating )?(?:hour|day|week|month|year|km|mile)s?"
    r"|(?:once|twice) (?:a|per) (?:day|week|month|year)|daily|weekly|monthly|yearly|annually))"
)

# Kinds of column.
_VALUES = re.compile(
    r"|values?|value\(s\)|spec(?:ification)?s?|data|ratings?|descriptions?|details?|measurements?|metric", re.I
)
_BOUNDS = {"min": "minimum", "max": "maximum", "typ": "typical", "nom": "nominal", "abs": "absolute"}
_REMARK = re.compile(r"comments?|notes?|remarks?|tolerance|step|increment", re.I)
# These measure nothing until something says what is limited.
_BARE_MEASURE = re.compile(r"(?:limit|range|rating|threshold|rate|time|load|ratio|level)s?(?: \(.*)?", re.I)
_UNITS = re.compile(r"units?", re.I)
_MEANING = re.compile(
    r"meaning|indicat(?:es|ion)|(?:error |fault )?description|(?:system|robot|device|machine) (?:state|status)", re.I
)
_SYMPTOM = re.compile(r"(?:symptom|problem|fault|trouble|issue|malfunction|failure|phenomenon)s?", re.I)
_CAUSE = re.compile(r"(?:most )?(?:possible |probable |likely )?(?:cause|reason|problem|fault)(?:s|\(s\))?", re.I)
_REMEDY = re.compile(r"(?:possible |corrective )?(?:remed(?:y|ies)|solutions?|actions?|what to do)", re.I)
_PART_NUMBER = re.compile(r"(?:\w+ )?(?:(?:part|order|item) (?:number|no\.?|#)|p/n)", re.I)
_PART = re.compile(r"description|part|item|name|component|accessory", re.I)
_PIN = re.compile(r"pin(?: (?:number|no\.?|#))?", re.I)
_SIGNAL = re.compile(r"signal(?: name)?|function|name", re.I)
_HOW_OFTEN = re.compile(r"(?:service |maintenance )?intervals?|frequency|how often|when", re.I)

# Kinds of cell.
_NUMBER = r"[-+−±<>≤≥]? ?\d+(?:[.,]\d+)*"
_NUMBERS = re.compile(rf"{_NUMBER}(?: ?(?:-|–|to|x|×) ?{_NUMBER})*")
# A unit that the grader reads as a word.
_OTHER_UNIT = re.compile(rf"{_NUMBERS.pattern} ?(?:dB[A-Za-z]|fps|pixels|px|bits?|lux|lumens|[a-z°]{{1,3}}/s[²2]?)")
_WITH_UNIT = re.compile(r"(.+?)(?:, | [(\[])(\S+?)[)\]]?")
_AFTER_VALUE = re.compile(r" ?(?:DC|AC)?(?:,? \(?(?i:max|maximum|nominal|typical|approx)\.?\)?)?(?: \([^()]*\))?\.?")
_CODE = re.compile(r"[A-Z]{0,4}-?\d{1,5}")
_LIGHT_STATE = re.compile(
    r"(?:(?:on|off|unlit|solid|steady|blinking|flashing|pulsing|slowly|quickly|red|green|blue|amber|yellow|orange"
    r"|white|purple) ?){1,3}",
    re.I,
)
# Properties whose value is a name, not a quantity.
_NAMED_PROPERTY = re.compile(
    r".*\b(?:material|chemistry|(?:battery|fuel|oil|fuse|motor|connector) type|processor|operating system"
    r"|(?:IP|ingress|protection) (?:rating|protection|class))",
    re.I,
)
_COUNTED = re.compile(r"(?i:(?:number|no\.) of (?=.+s$)|(?=degrees of freedom$))([\w -]+)")
# Labels that a person wouldn't say: five words or more, a symbol's name, a slash, or a remark in brackets.
_HARD_TO_SAY = re.compile(r"(?:\S+ ){4}|\b[A-Z]{2,}[a-z]{2}|/|\((?:\S+ ){2}|\w\.")
_OF_THE_PRODUCT = re.compile(rf"\b(?:{'|'.join(sorted(english.ANY_PRODUCT - {'system'}))}) (?=\w)", re.I)
_LABEL = re.compile(r"(?!.*[a-z]_)[^\W\d][\w ./-]*(?: \([\w ,./×-]+\))?")


def from_table(header: list[str], rows: Sequence[list[str]], *, lead_in: str, context: Context) -> Iterator[DraftQuery]:
    header, *rows = ([english.without_marks(cell).strip("•: ") for cell in row] for row in (header, *rows))
    rows = [row for row in rows if len(row) == len(header) > 1]
    if len(header) == 2 and english.leading_value(header[1]):
        # The table has no header, and its first row was read as one.
        header, rows = ["", ""], [header, *rows]
    if not rows:
        return
    if any(map(_SYMPTOM.fullmatch, header)):
        yield from _symptoms(header, rows)
    yield from _values(header, rows, context)
    for left, left_name in enumerate(header):
        for right, right_name in enumerate(header):
            pairs = [(row[left], row[right]) for row in rows if row[left] and row[right] and row[left] != row[right]]
            yield from _lookups(left_name, right_name, list(dict.fromkeys(pairs)), lead_in, context)


def from_pair(label: str, cell: str, *, owner: str, column: str = "") -> Iterator[DraftQuery]:
    """`owner` is whose value it is, unless the label or the column says so."""
    (label, label_unit), (column, column_unit) = _without_unit(label), _without_unit(column)
    if (unit := column_unit or label_unit) and _NUMBERS.fullmatch(cell):
        cell = f"{cell} {unit}"
    label = _in_spoken_order(label)
    if not _LABEL.fullmatch(label) or len(english.without_asides(label).split()) > LONGEST_LABEL:
        return
    value, doubts = _whole_value(cell), 0
    if _NAMED_PROPERTY.fullmatch(label) and re.fullmatch(r"\w[\w.-]+(?: [\w.-]+){0,2}", cell) and not value:
        value = Value(cell, "", "")
    if (things := _COUNTED.fullmatch(label)) and cell.isdigit() and owner and _VALUES.fullmatch(column):
        question = f"How many {uncapitalised(things[1])} does the {owner} have?"
        yield DraftQuery(question, (cell,), QueryType.SPECIFICATION, "count")
    if not value:
        return
    # The owner takes the place of “robot” in “robot weight”.
    name, bound = _spelled_out(re.sub(_OF_THE_PRODUCT, "", label) if owner else label), _spelled_out(column)
    if is_measure(label) or not value.dimension:
        if bound in english.QUALIFIERS:
            name = name if bound in name or not value.dimension else f"{bound} {name}"
        elif _is_model(column):
            owner = column
        elif not _VALUES.fullmatch(column):
            return
        # “Fuel tank capacity” says whose it is, and “capacity of the fuel tank” does too.
        is_owned = {*english.words(owner)} <= {*english.words(name)} or " of the " in name
        asked = name if is_owned else f"{name} of the {owner}"
        # With no owner, the label alone has to say whose value it is.
        doubts = 0 if owner else 1 + (not english.specific_words(name))
        doubts += bool(_BARE_MEASURE.fullmatch(name) or name == "pressure") + bool(_HARD_TO_SAY.search(name))
    elif is_measure(column) and not _BARE_MEASURE.fullmatch(column) and (thing := thing_named(label)):
        asked = f"{bound} {'for' if value.dimension in ('torque', 'pressure') else 'of'} the {thing}"
        # One word is as often a size or a state, such as “small” or “cold”, as a part.
        doubts = 2 * thing.isalpha()
    elif _VALUES.fullmatch(column) and value.dimension == "torque" and (thing := thing_named(label)):
        asked = f"torque for the {thing}"
    else:
        return
    # A numbered part takes no article.
    asked = re.sub(r" the ((?i:link|joint|axis|port|pin|channel|motor|zone|cylinder) \d+)$", r" \1", asked)
    doubts += not re.search(r"[1-9]", value.text) and bool(value.dimension)
    yield DraftQuery(f"What {english.be(asked)} the {asked}?", (value.text,), QueryType.SPECIFICATION, "table", doubts)


def _values(header: list[str], rows: Sequence[list[str]], context: Context) -> Iterator[DraftQuery]:
    units = next((at for at, name in enumerate(header) if _UNITS.fullmatch(name)), None)
    # A first column that repeats, beside one of measures, groups the rows: “Battery | Voltage | 24 V”.
    at = int(len(header) > 2 and sum(is_measure(row[1]) for row in rows) > sum(is_measure(row[0]) for row in rows))
    rows = [_with_qualifier(row) for row in rows]
    repeats = Counter(tuple(row[: at + 1]) for row in rows)
    # A header cell that spans the table is its title.
    is_titled = len(set(header)) == 1
    group = header[0] if is_titled else ""
    names = [""] * len(header) if is_titled else header
    if len(header) == 2 and not (is_measure(names[1]) or _is_model(names[1]) or _without_unit(names[1])[1]):
        # The only column beside the labels holds their values, whatever it is called.
        names = [name if _spelled_out(name) in english.QUALIFIERS or _REMARK.fullmatch(name) else "" for name in names]
    if len(header) == 2 and not any(is_measure(row[0]) for row in rows) and is_measure(context.heading):
        # Under the heading “Weight”, each row is a thing that is weighed.
        names = [context.heading if _VALUES.fullmatch(name) else name for name in names]
    for row in rows:
        if not any(cell and cell != row[0] for cell in row[1:]):
            group = row[0]
            continue
        if at and row[1] and not any(row[2:]):
            # A row that belongs to no group has its label in the groups' column.
            yield from from_pair(row[0], row[1], owner=context.owner)
            continue
        group = row[0] or group if at else group
        owner = context.owner if is_general(group) else thing_named(group)
        if not owner and not is_general(group):
            continue
        for column in range(at + 1, len(header)):
            cell = row[column]
            if units is not None and _NUMBERS.fullmatch(cell):
                cell = f"{cell} {row[units]}"
            if repeats[tuple(row[: at + 1])] == 1:
                yield from from_pair(row[at], cell, owner=owner, column=names[column])


def _lookups(
    left: str, right: str, pairs: list[tuple[str, str]], lead_in: str, context: Context
) -> Iterator[DraftQuery]:
    """Questions that give a cell of the column `left`, and ask for the cell of the column `right`."""
    repeats = Counter(given for given, _ in pairs)
    names = (re.sub(r"(?i) (?:pattern|colou?r|state|status)$", "", left), lead_in.rstrip(":"), context.heading)
    light = next((name for name in names if _is_light(name)), "")
    for given, cell in pairs:
        answer = cell.removesuffix(".")
        if repeats[given] > 1:
            continue
        if not _is_one_phrase(answer):
            continue
        is_code = _CODE.fullmatch(given) and re.fullmatch(r"(?i)(?:\w+ )?(?:code|error|fault|alarm)", left)
        if is_code and (_MEANING.fullmatch(right) or _CAUSE.fullmatch(right)):
            question = f"What does {uncapitalised(left)} {given} mean?"
            yield DraftQuery(question, (english.lowered(answer),), QueryType.TROUBLESHOOTING, "meaning")
        elif _MEANING.fullmatch(right) and light and _LIGHT_STATE.fullmatch(given):
            question = f"What does it mean when the {uncapitalised(light)} is {given.lower()}?"
            fact = english.lowered(english.without_asides(answer))
            # A meaning that names a colour or a blink is about another state of the light.
            if not re.search(r"(?i)\b(?:steady|flash|blink|red\b|green|amber)", fact):
                yield DraftQuery(question, (fact,), QueryType.TROUBLESHOOTING, "meaning")
        elif _PART.fullmatch(left) and _PART_NUMBER.fullmatch(right) and re.fullmatch(r"[\w.-]*\d[\w.-]*", answer):
            if thing := thing_named(given):
                yield DraftQuery(f"What is the part number of the {thing}?", (answer,), QueryType.SPECIFICATION, "part")
        elif _PIN.fullmatch(left) and _SIGNAL.fullmatch(right) and given.isdigit() and len(answer.split()) <= 3:
            if re.search(r"(?:connector|port|header|socket)$", context.part):
                question = f"Which signal is on pin {given} of the {context.part}?"
                yield DraftQuery(question, (answer,), QueryType.SPECIFICATION, "pin")
        elif _HOW_OFTEN.fullmatch(right) and re.fullmatch(INTERVAL, answer) and re.fullmatch(rf"{VERB} [\w -]+", given):
            question = f"How often should I {uncapitalised(given)}?"
            yield DraftQuery(question, (answer.lower(),), QueryType.PROCEDURE, "interval")


def _symptoms(header: list[str], rows: Sequence[list[str]]) -> Iterator[DraftQuery]:
    """Asks for a symptom's causes or, if the table gives none, for its remedy."""
    at = next(at for at, name in enumerate(header) if _SYMPTOM.fullmatch(name))
    columns = [(to, kind) for kind in (_CAUSE, _REMEDY) for to, name in enumerate(header) if kind.fullmatch(name)]
    to, kind = next(((to, kind) for to, kind in columns if to > at), (0, None))
    answers: defaultdict[str, dict[str, None]] = defaultdict(dict)
    symptom = ""
    for row in rows if kind else ():
        symptom = row[at].rstrip(".") or symptom
        answers[symptom].update({row[to].rstrip("."): None} if row[to] and row[to] != row[at] else {})
    for symptom, found in answers.items():
        # A right answer need not list many causes, so it could miss any three of them.
        if " " in symptom and 0 < len(found) <= MOST_CAUSES and all(map(_is_one_phrase, [symptom, *found])):
            question = f"{symptom}. {'What could be the cause' if kind is _CAUSE else 'What should I do'}?"
            # The last symptom's rows may go on in the next chunk.
            doubts = int(len(answers) > 1 and symptom == [*answers][-1] and len(rows) > len(answers))
            yield DraftQuery(question, tuple(map(english.lowered, found)), QueryType.TROUBLESHOOTING, "symptom", doubts)


def _is_one_phrase(cell: str) -> bool:
    """False for a list or several lines run together, and for a pointer to another page."""
    return not re.search(
        r"[•;:_\"]|(?:^| )[-–] |\. |[a-z] (?:The|No|Not|Too|Check)\b|^(?:See|Refer|Contact|Call)\b", cell
    )


def _with_qualifier(row: list[str]) -> list[str]:
    """“Power | 20 W (peak)” becomes “peak Power | 20 W”, so that it differs from the row for the average."""
    found = re.fullmatch(r"(.+) \(([a-z]+)\)", row[-1]) if len(row) == 2 else None
    is_new = found and found[2] in english.QUALIFIERS and english.QUALIFIERS.isdisjoint(english.words(row[0]))
    return [f"{found[2]} {row[0]}", found[1]] if found and is_new else row


def _whole_value(cell: str) -> Value | None:
    """None if the cell says more than one value, such as a condition or a second value."""
    # “9 mm (length) X 4 mm (width)” is one size.
    cell = re.sub(r" [Xx×] ", " x ", english.without_asides(cell)) if re.search(r"\) [Xx×] ", cell) else cell
    value = english.leading_value(cell)
    if _OTHER_UNIT.fullmatch(cell) and (not value or value.rest):
        return Value(cell, "other", "")
    return value if value and _AFTER_VALUE.fullmatch(value.rest) else None


def _without_unit(name: str) -> tuple[str, str]:
    found = _WITH_UNIT.fullmatch(name)
    if not found or not unit_named(found[2]):
        return name, ""
    # “Min” is minutes after a time, and the minimum after anything else.
    is_minimum = found[2].lower().rstrip(".") == "min" and not re.search(r"(?i)time|duration|interval|delay", found[1])
    return (name, "") if is_minimum else (found[1], found[2])


def _in_spoken_order(label: str) -> str:
    """“Speed, max” gives “max Speed”, and “Dimensions, width” gives “width”."""
    if not (found := re.fullmatch(r"([^,(]+?)(?:, | \(| - )([\w. ]+)\)?", label)):
        return label
    if _spelled_out(found[2]) in english.QUALIFIERS:
        return f"{found[2]} {found[1]}"
    if is_measure(found[2]):
        return found[2] if is_measure(found[1]) else f"{found[1]} {found[2]}"
    return f"{found[1]} ({found[2]})"


def _spelled_out(label: str) -> str:
    return re.sub(r"\b(min|max|typ|nom|abs)\b\.?", lambda short: _BOUNDS[short[1]], uncapitalised(label))


def _is_model(column: str) -> bool:
    """Such as “PX-7” and “TurtleBot Lite”; not “12 V” or “Comment”."""
    return bool(re.fullmatch(r"[A-Z][\w -]*", column) and re.search(r"\d|[a-z][A-Z]", column) and thing_named(column))


def _is_light(name: str) -> bool:
    return bool(re.fullmatch(r"(?:(?!of )[\w-]+ ){0,3}(?i:LED|light|lamp|indicator)", name))
