"""Drafts queries from a chunk with no model: from tables, quantities, warnings and steps. It reads English only."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from facts.negation import PROHIBITING
from facts.statements import Statement, cells, statements
from knowledge.fact_locations import quantities, terms
from sampling import english
from sampling.drafts import DraftQuery, QueryType
from sampling.english import VERB, clause, leading_value, lowered

# A short noun phrase, with no clause inside it.
SUBJECT = (
    r"(?P<subject>(?!(?:If|When|In|For|With|There|Only|Both|So|We|You|I|Also|Then|All|Each)\b)"
    r"(?:(?!(?:is|are|can|will|to|that|which|when|if|but|not)\b)[\w/()'’-]+ ){1,12}?)"
)
_BOUND = r"(?:(?:about|around|approximately|only|typically|up to|at least|at most|within) )*"
INTERVAL = (
    r"(?P<interval>(?i:every (?:[\d,]+ |\w+ )?(?:operating )?(?:hour|day|week|month|year|km|mile)s?"
    r"|(?:once|twice) (?:a|per) (?:day|week|month|year)))"
)

# Sentences that give a quantity or an interval.
_IS = re.compile(rf"(?=The ){SUBJECT}(?P<verb>is|are|should be|must be) (?P<bound>{_BOUND})(?P<rest>.+)")
_DOES = re.compile(
    rf"{SUBJECT}(?:(?P<modal>can|will) (?:safely )?)?"
    r"(?P<verb>(?:hold|require|need|provide|deliver|supply|handle|draw|consume|use|weigh|take)s?) "
    rf"{_BOUND}(?P<rest>.+)"
)
_ACTS_AT = re.compile(
    rf"{SUBJECT}(?P<verb>(?:start|begin|open|close|trip|stop|cut|switche|shut|run|operate)s)"
    r"(?P<more>(?: to \w+| off| on| out| down)?) at (?P<rest>.+)"
)
_DESIGNED = re.compile(rf"{SUBJECT}(?P<verb>is|are) (?P<how>(?:designed|rated) (?:for|to \w+ \w+)) (?P<rest>.+)")
_SETS = re.compile(
    r"(?:We (?:suggest|recommend) )?(?P<verb>(?i:set|adjust|tighten|torque|inflate))(?:t?ing)? "
    r"(?P<object>the (?:[\w-]+ ){1,5}?)to (?P<rest>.+)"
)
_LASTS = re.compile(rf"(?P<task>{VERB} (?:[\w-]+ ){{1,6}}?)for {_BOUND}(?P<rest>.+)")
_INTERVAL_FIRST = re.compile(rf"{INTERVAL}[,.] (?P<task>{VERB} .+)")
_INTERVAL_LAST = re.compile(rf"(?:It is recommended to )?(?P<task>{VERB} (?:[\w-]+ ){{1,8}}?){INTERVAL}.*")
_CONDITION = re.compile(r" (?:in|at|with|when|before|after|during)(?: [a-z]+){1,6}(?=[,.]|$)")
_HAS = re.compile(
    rf"{SUBJECT}(?P<verb>has|have|comes? with|(?:is|are) (?:equipped|fitted) with) "
    r"(?P<count>\d+|two|three|four|five|six|seven|eight|nine|ten) (?P<things>(?:[a-z-]+ ){0,3}?[A-Za-z]+[^\Wsiu]s)\b.*"
)
_PART = re.compile(r"(?:Its|The) (?P<what>(?:part|order) number)(?P<of> (?:of|for) .+?)? is (?P<code>\S*\d\S*)\.")

# Tables.
_NAMES_NOTHING = re.compile(r"|values?|spec(?:ification)?s?|data|ratings?|descriptions?|details?", re.I)
_REMARK = re.compile(r"comments?|notes?|remarks?", re.I)
_MEANING = re.compile(r"meaning|indicat(?:es|ion)|description", re.I)
_SYMPTOM = re.compile(r"symptom|problem|fault|trouble", re.I)
_CAUSE = re.compile(r"(?:possible |probable |likely )?causes?|problem|reason", re.I)
_UNIT_IN_HEADER = re.compile(r"(.+?)(?:, | [(\[])(\S+?)[)\]]?")
_CODE = re.compile(r"[A-Z]{1,4}-?\d{1,5}")
LONGEST_LABEL = 6

# Longer facts are missed by right answers in other words.
LONGEST_FACT = 9
LONGEST_CONDITION = 16
MOST_STEPS = 3

# Warnings, requirements and steps.
_SOFTENER = (
    r"(?:(?i:then|first|next|always|promptly|carefully|gently|you can|you must|you should|you will need to),? )*"
)
_OPENING = r"(?:(?:Using|Before) [^,]+, )?"
_ORDER = rf"{_SOFTENER}(?P<order>{VERB} .+)"
# Skips a prohibition that comes after a condition, as in “If it is hot, never open it”.
_ALWAYS = r"(?!.*\b(?i:if|when|while|unless|for)\b.*\b(?i:never|not|don['’]t)\b)"
_FORBIDS = re.compile(rf"{_ALWAYS}(?:.+, )?{PROHIBITING} (?P<act>[a-z-]+ .+)")
_MUST_NOT = re.compile(rf"{_ALWAYS}(?:.+ )?you (?:should|must) (?:not|never) (?P<act>[a-z-]+ .+)", re.I)
_WHEN_FIRST = re.compile(rf"(?P<when>(?:If|Before|After) [^,]+), {_ORDER}")
_WHEN_LAST = re.compile(rf"{_SOFTENER}(?P<order>{VERB} [^,]+?) (?P<when>(?:before|when|if) [^,]+)\.")
_LEADS_TO = re.compile(r"If (?P<when>[^,]+), (?:then )?(?P<result>(?:[\w-]+ ){1,4}(?:will|may|can) .+)")
_CAUSES = re.compile(rf"{SUBJECT}(?:can|may|will) (?:cause|lead to) (?P<result>.+)")
_LIKELIEST = re.compile(r"The (?P<what>most (?:likely|common) [^,]+?) is (?P<answer>.+)")
_GOAL = re.compile(rf"(?:In order to|To) (?P<goal>[^,]+), {_ORDER}")
_TOOL = re.compile(r"(?:.+ and then )?[Uu]se (?P<tool>[^,]+?)(?: such as [^,]+?)? to (?P<goal>[a-z]+ .+)")
_ONLY = re.compile(r"Use (?:only (?P<a>[a-z-]+ [a-z]+)|(?P<b>[a-z-]+ [a-z]+) only)\.")
_PASSIVE = re.compile(
    rf"{SUBJECT}(?P<helper>is|are|must be|should be|can be) (?P<done>[a-z]+ed|made) "
    r"(?P<link>from|of|through|using|via|by|as close to) (?P<rest>.+)"
)
_PLACES = re.compile(
    r"(?P<task>(?i:mount|install|store|place) the [\w-]+) (?P<where>(?:on|in|near) [^.]+?)(?: only)?\."
)
_STEPS = re.compile(rf"(?:^{_OPENING}|,? and (?:then )?|, then ){_SOFTENER}(?=(?P<order>{VERB} .+))")
_VAGUE = re.compile(r"\b(?:this|these|those|us|one|sure|appropriate|following|instructions|guide|page)\b", re.I)
# A phrase that ends like this, such as “Press the button”, has lost a picture or an icon.
_CUT_SHORT = re.compile(r" (?:an?|the|to|of|and|with|by|for|from|at|the (?:button|key|icon))$")
_PRONOUN = re.compile(r"\b(?:it|they|them|you)\b")
_HAZARD = re.compile(r"safe|warning|danger|caution|hazard", re.I)

LONGEST_SENTENCE = 400
_SIGNAL = re.compile(r"^\W*(?:(?:warning|danger|caution|attention|important|note|notice)\w*[:!] *)?", re.I)
_LABELLED = re.compile(r"(?P<label>[A-Z][\w /-]{2,40}): (?P<value>.+)")
# A question with no more terms than this may be about anything.
VAGUE_QUESTION_TERMS = 3
LONGEST_TOPIC = 6
_NAME_THEIR_SUBJECT = ("table", "interval", "prohibition", "meaning", "symptom")
_ANY_MANUALS = re.compile(
    r"faqs?|frequently asked questions|introduction|overview|features|specifications|data ?sheet|safety.*", re.I
)


def draft_by_rule(*, title: str, text: str, product: str = "") -> list[DraftQuery]:
    """`product` is what the manual calls its equipment, for questions that would otherwise name nothing."""
    return [_with_subject(draft, title, product) for draft in _drafts(title, text, product)]


def _drafts(title: str, text: str, product: str) -> Iterator[DraftQuery]:
    heading, found = english.headings(title)[-1], statements(text)
    for (header, _), rows in groupby(found, key=lambda statement: (statement.header, statement.lead_in)):
        if header:
            yield from _from_table(list(rows), heading=heading, product=product)
    prose = [statement for statement in found if not statement.header and len(statement.text) <= LONGEST_SENTENCE]
    sentences = [_SIGNAL.sub("", english.without_asides(statement.text)) for statement in prose]
    is_numbered = all(statement.is_step for statement in prose)
    yield from _from_section(sentences, title=title, is_numbered=is_numbered)
    for sentence, following in zip(sentences, [*sentences[1:], ""], strict=False):
        # An interval may stand alone, as the title of its task.
        whole = f"{sentence} {following}" if re.fullmatch(rf"{INTERVAL}\.", sentence) else sentence
        if pair := _LABELLED.fullmatch(sentence):
            yield from _from_pair(pair["label"], pair["value"], heading=heading, product=product)
        yield from _from_value_sentence(whole, heading=heading, product=product)
        yield from _from_instruction(sentence, title=title)


def _with_subject(draft: DraftQuery, title: str, product: str) -> DraftQuery:
    """Puts the heading or the product in front of a question that doesn't name its own subject."""
    question, heading = english.first_person(draft.question), english.headings(title)[-1]
    if product:
        question = re.sub(r"\bthe (?:device|unit|product)(?=\?)", f"the {product}", question)
    asked = terms(question)
    is_plain = draft.rule in _NAME_THEIR_SUBJECT or len(asked) > VAGUE_QUESTION_TERMS or english.names_a_part(question)
    is_telling = any(terms(fact) <= terms(heading) | asked for fact in draft.facts)
    is_useful = not is_telling and len(heading.split()) <= LONGEST_TOPIC and not _ANY_MANUALS.fullmatch(heading)
    topic = heading if is_useful else product
    if is_plain or terms(topic) <= asked or len(terms(heading) & asked) > 1 or (product and product in question):
        return replace(draft, question=question)
    return replace(draft, question=f"{topic}: {question[0].lower()}{question[1:]}")


def _from_table(rows: Sequence[Statement], *, heading: str, product: str) -> Iterator[DraftQuery]:
    """Questions from the rows of a table."""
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
                yield from _from_pair(label, cell, column=name, heading=heading, product=product)


def _from_pair(label: str, cell: str, *, column: str = "", heading: str, product: str) -> Iterator[DraftQuery]:
    """A question from a label and its value, such as “Torque: 27 Nm”."""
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
    yield DraftQuery(f"What {english.be(subject)} the {subject}?", (value[0],), QueryType.SPECIFICATION, rule)


def _meaning(column: str, label: str, cell: str, lead_in: str) -> Iterator[DraftQuery]:
    if _CODE.fullmatch(label):
        question = f"What does {column.lower() or 'code'} {label} mean?"
    elif 0 < len(lead_in.split()) <= LONGEST_LABEL:
        question = f"What does it mean when the {english.lowered(lead_in.rstrip(':'))} is {english.lowered(label)}?"
    else:
        return
    yield DraftQuery(question, (english.lowered(english.clause(cell)),), QueryType.TROUBLESHOOTING, "meaning")


def _causes(pairs: list[tuple[str, str]]) -> Iterator[DraftQuery]:
    causes: defaultdict[str, list[str]] = defaultdict(list)
    for symptom, cause in pairs:
        causes[symptom.rstrip(".")].append(english.lowered(english.clause(cause)))
    for symptom, found in causes.items():
        yield DraftQuery(f"{symptom}. What could be the cause?", tuple(found[:3]), QueryType.TROUBLESHOOTING, "symptom")


def _from_value_sentence(sentence: str, *, heading: str, product: str) -> Iterator[DraftQuery]:
    """Questions from a sentence that gives a quantity or an interval."""
    if found := _INTERVAL_FIRST.fullmatch(sentence) or _INTERVAL_LAST.fullmatch(sentence):
        # In "use a brush to clean the bed", the task is the cleaning.
        task = clause(re.sub(r"^(?i:use) .+? to ", "", found["task"]))
        yield DraftQuery(
            f"How often should I {lowered(task)}?", (found["interval"].lower(),), QueryType.PROCEDURE, "interval"
        )
    elif found := _PART.fullmatch(sentence):
        owner = found["of"] or f" of the {lowered(heading)}"
        yield DraftQuery(f"What is the {found['what']}{owner}?", (found["code"],), QueryType.SPECIFICATION, "part")
    elif (found := _HAS.fullmatch(sentence)) and not leading_value(f"{found['count']} {found['things']}"):
        helper = "do" if found["verb"].split()[0] in ("have", "come", "are") else "does"
        subject = re.sub(r"^(?!the |an? )(?=[a-z])", "the ", lowered(found["subject"]))
        fact = f"{found['count']} {found['things']}"
        yield DraftQuery(
            f"How many {found['things']} {helper} {subject}have?", (fact,), QueryType.SPECIFICATION, "quantity"
        )
    elif quantities(sentence) and (asked := _quantity_question(sentence, product)):
        yield DraftQuery(asked[0], (asked[1],), QueryType.SPECIFICATION, "quantity")


def _quantity_question(sentence: str, product: str) -> tuple[str, str] | None:
    """The question, and the value that answers it."""
    for pattern in (_IS, _DOES, _ACTS_AT, _SETS, _LASTS, _DESIGNED):
        if not (found := pattern.fullmatch(sentence)):
            continue
        rest = found["rest"]
        if pattern is _DESIGNED and (given := quantities(rest)):
            rest = "between " * (given[0].high is not None) + rest[given[0].span[0] :]
        if not (value := leading_value(rest)):
            continue
        fact, dimension, after = value
        parts, word = found.groupdict(), english.measure_word(dimension)
        subject, verb = lowered(parts.get("subject", "")).strip(), parts.get("verb", "").lower()
        condition = match[0] if (match := _CONDITION.match(after)) else ""
        if pattern is _IS:
            owner = f" of the {product}" if product and english.is_property(subject) else ""
            asked = f"{verb} {subject}{owner}" if " " not in verb else f"{verb.split()[0]} {subject}{owner} be"
            return f"What {asked}{condition}?", fact
        if pattern is _DOES and (word or dimension in ("volume", "mass")):
            stuff = re.match(r" of (?:\S*[A-Z\d]\S* )*([a-z ]+)", after)
            what = "What voltage" if word == "voltage" else f"How much {word or (clause(stuff[1]) if stuff else '')}"
            helper = parts["modal"] or ("does" if verb.endswith("s") else "do")
            return f"{what.strip()} {helper} {subject} {verb.removesuffix('s')}{condition}?", fact
        if pattern is _ACTS_AT and word:
            return f"At what {word} does {subject} {re.sub('(?<=ch)es$|s$', '', verb)}{parts['more']}?", fact
        if pattern is _SETS:
            thing = parts["object"].strip()
            if dimension == "torque":
                return f"What is the tightening torque for {thing}?", fact
            return f"What should I set {thing} to{condition}?", fact
        if pattern is _LASTS and dimension == "time":
            return f"How long should I {lowered(parts['task']).strip()}{condition}?", fact
        if pattern is _DESIGNED and word:
            return f"What {word} {verb} {subject} {parts['how']}?", fact
    return None


def _from_instruction(sentence: str, *, title: str) -> Iterator[DraftQuery]:
    """Questions from a warning, a requirement or a single step."""
    kind = QueryType.SAFETY if _HAZARD.search(title) else QueryType.PROCEDURE
    if found := _FORBIDS.fullmatch(sentence) or _MUST_NOT.fullmatch(sentence):
        # Keep the conditions. Without them, the fact would forbid more than the manual does.
        act = lowered(re.split(r"[;:!]|\.(?!\d)| (?:because|since|as) ", found["act"])[0])
        act = re.sub(r"^[A-Z]+\b", lambda verb: verb[0].lower(), act)
        if 2 < len(act.split()) <= LONGEST_CONDITION and not _VAGUE.search(act):
            yield DraftQuery(f"Is it OK to {act}?", (f"do not {act}",), QueryType.SAFETY, "prohibition")
    elif found := _WHEN_FIRST.fullmatch(sentence) or _WHEN_LAST.fullmatch(sentence):
        when = lowered(found["when"])
        if 3 < len(when.split()) <= LONGEST_CONDITION and len(terms(when)) > 1:
            kind = QueryType.TROUBLESHOOTING if when.startswith("if") else kind
            yield DraftQuery(f"What should I do {when}?", _steps([found["order"]]), kind, "condition")
    elif (found := _LEADS_TO.fullmatch(sentence)) and _is_fact(result := _first(found["result"])):
        if len(found["when"].split()) <= LONGEST_CONDITION and not _PRONOUN.search(result):
            yield DraftQuery(f"What happens if {found['when']}?", (result,), QueryType.TROUBLESHOOTING, "result")
    elif (found := _CAUSES.fullmatch(sentence)) and _is_fact(result := _first(found["result"])):
        yield DraftQuery(f"What can {lowered(found['subject'])}cause?", (result,), QueryType.TROUBLESHOOTING, "result")
    elif (found := _LIKELIEST.fullmatch(sentence)) and _is_fact(answer := clause(found["answer"]), fewest=1):
        yield DraftQuery(f"What is the {found['what']}?", (answer,), QueryType.TROUBLESHOOTING, "likeliest")
    elif (found := _GOAL.fullmatch(sentence)) and len(terms(found["goal"])) > 1:
        yield DraftQuery(f"How do I {found['goal'].strip()}?", _steps([found["order"]]), kind, "goal")
    elif found := _TOOL.fullmatch(sentence):
        goal = re.split(r" with | to ", clause(found["goal"]))[0]
        if len(terms(goal)) > 1 and _is_fact(tool := re.sub(r"^(?:an?|the) ", "", found["tool"]), fewest=1):
            yield DraftQuery(f"What should I use to {goal}?", (tool,), kind, "tool")
    elif found := _ONLY.fullmatch(sentence):
        thing = found["a"] or found["b"]
        yield DraftQuery(f"What kind of {thing.split()[1]} should I use?", (thing,), kind, "tool")
    elif (found := _PLACES.fullmatch(sentence)) and _is_fact(found["where"]):
        yield DraftQuery(f"Where should I {lowered(found['task'])}?", (found["where"],), kind, "place")
    elif (found := _PASSIVE.fullmatch(sentence)) and _is_fact(fact := clause(found["rest"]), fewest=1):
        helper, _, be = found["helper"].partition(" ")
        asked = " ".join(filter(None, [helper, lowered(found["subject"]).strip(), be, found["done"]]))
        fact = re.sub(r"^(?:an?|the) ", "", fact)
        if found["link"] == "as close to":
            yield DraftQuery(f"Where {asked}?", (fact,), kind, "place")
        elif found["done"] == "made":
            yield DraftQuery(f"What {asked} of?", (fact,), QueryType.SPECIFICATION, "means")
        elif found["link"] not in ("from", "of", "by"):
            yield DraftQuery(f"How {asked}?", (fact,), QueryType.GENERAL, "means")


def _from_section(sentences: Sequence[str], *, title: str, is_numbered: bool) -> Iterator[DraftQuery]:
    """A section whose heading names a task, or that is a numbered list of steps."""
    *above, heading = english.headings(title)
    found = _steps(sentences)
    if task := english.as_task(heading):
        found = tuple(step for step in found if not terms(task) <= terms(step) or quantities(step))
        if re.match(r"(?i:step) \d", title.rpartition(" > ")[2]) and above:
            task += f" when {above[-1][:1].lower()}{above[-1][1:]}" if above[-1].split()[0].endswith("ing") else ""
        yield DraftQuery(f"How do I {task}?", found, QueryType.PROCEDURE, "steps")
    elif is_numbered and len(found) > 1 and len(found) * 2 > len(sentences):
        asked = "What is the" if heading.endswith(("order", "sequence", "procedure")) else "What are the steps for"
        yield DraftQuery(f"{asked} {lowered(heading)}?", found, QueryType.PROCEDURE, "steps")


def _steps(sentences: Sequence[str]) -> tuple[str, ...]:
    orders = [
        re.sub(r" (?:it|them)\b", "", clause(re.sub(r"^try (?=\w+ing )", "", lowered(found["order"]))))
        for sentence in sentences
        if re.match(_OPENING + _ORDER, sentence)
        for found in _STEPS.finditer(sentence)
    ]
    # “Use a brush” usually names one of several tools that would do, so it needs more terms.
    return tuple(order for order in orders if _is_fact(order, 3 if order.startswith("use ") else 2))[:MOST_STEPS]


def _first(results: str) -> str:
    return re.sub(r"^(?:an?|the) ", "", clause(results).partition(" and ")[0])


def _is_fact(phrase: str, fewest: int = 2) -> bool:
    is_brief = len(phrase.split()) <= LONGEST_FACT
    return is_brief and len(terms(phrase)) >= fewest and not _CUT_SHORT.search(phrase) and not _VAGUE.search(phrase)
