"""Drafts queries from a chunk with no model: from tables, quantities, warnings and steps. It reads English only.

A rule takes a sentence only if it accounts for all of it. A sentence that says more is left alone.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, takewhile

from facts.negation import PROHIBITING, has_negation
from facts.statements import Statement, cells, statements
from knowledge.fact_locations import terms
from sampling import english
from sampling.drafts import MOST_FACTS, DraftQuery, QueryType, is_whole
from sampling.english import VERB, leading_value, lowered
from sampling.subjects import Context, is_general, with_subject
from sampling.table_rules import INTERVAL, from_pair, from_table

LONGEST_SENTENCE = 400
LONGEST_CLAUSE = 12

# A short noun phrase, with no clause inside it.
_NOUNS = (
    r"(?:(?!(?i:is|are|was|be|can|will|may|must|should|to|that|which|when|if|but|not|and|or|you|we|also|only|then)\b)"
    r"[\w/'’-]+(?:\.\d\w*)? ){1,8}?"
)
_SUBJECT = (
    rf"(?P<subject>(?!(?:In|On|At|For|With|There|Both|So|All|By|As|The (?:other|same)|An?|Some|Most|Other)\b){_NOUNS})"
)
_CONDITION = re.compile(
    r"(?: ?[AD]C)?(?P<condition> (?:in|at|with|when|before|after|during|on|for)(?: [A-Za-z][\w-]*){1,7})?[.!]?"
)

# Sentences that give a quantity or an interval.
_IS = re.compile(rf"{_SUBJECT}(?P<verb>is|are|should be|must be) (?P<rest>.+)")
_HAS_MEASURE = re.compile(rf"{_SUBJECT}(?:has|have) an? (?P<measure>{_NOUNS})of (?P<rest>.+)")
_DOES = re.compile(
    rf"{_SUBJECT}(?:(?P<modal>can|will) (?:safely )?)?"
    r"(?P<verb>(?:hold|require|need|provide|deliver|supply|handle|draw|consume|weigh|carry|lift|tow)s?) (?P<rest>.+)"
)
_TAKES = re.compile(rf"{_SUBJECT}(?:takes|will take) (?P<rest>.+?) to (?P<task>(?:fully )?[a-z]+(?: up| fully)?)\.")
_ACTS_AT = re.compile(
    rf"{_SUBJECT}(?P<verb>(?:start|begin|open|close|trip|stop|cut|shut|run|operate))s"
    r"(?P<more>(?: to \w+| off| on| out| down)?) at (?P<rest>.+)"
)
_RATED = re.compile(rf"{_SUBJECT}(?P<verb>is|are) (?P<how>(?:designed|rated|limited) (?:for|to|at)) (?P<rest>.+)")
_SETS = re.compile(
    rf"(?P<verb>(?i:set|adjust|tighten|torque|inflate)) (?P<thing>the {_NOUNS})to (?:a \w+ of )?(?P<rest>.+)"
)
_LASTS = re.compile(rf"(?P<task>{VERB} (?:and hold )?{_NOUNS})for (?P<rest>.+)")
_INTERVAL_FIRST = re.compile(rf"{INTERVAL}[,.] (?P<task>{VERB} .+)")
_INTERVAL_LAST = re.compile(rf"(?P<task>{VERB} (?:[\w-]+ ){{1,8}}?)(?:at least )?{INTERVAL}(?:, or sooner .+|\.)")
_INTERVAL_PASSIVE = re.compile(rf"{_SUBJECT}(?:should|must) be (?P<done>[a-z]+ed) (?:at least )?{INTERVAL}\.")
_HAS = re.compile(
    rf"{_SUBJECT}(?P<verb>has|have|comes? with|(?:is|are) (?:equipped|fitted) with) "
    r"(?P<count>\d+|two|three|four|five|six|seven|eight|nine|ten) (?P<things>(?:[\w-]+ ){0,3}?[A-Za-z]+[^\Wsiu]s)"
    r"(?:\.|,? (?:that|which|located|on|at|for)\b.*)"
)
_PART = re.compile(r"(?:Its|The) (?P<what>(?:part|order) number)(?P<of> (?:of|for) .+?)? is (?P<code>\S*\d\S*)\.")
_DEFAULT = re.compile(rf"The (?P<what>default {_NOUNS})is (?P<code>[\w.]*\d[\w.]*?)\.?")

# Warnings and steps.
_SOFTENER = r"(?:(?i:then|first|next|finally|always|simply|please|carefully|gently|you must|you should),? )*"
_ORDER = rf"(?:(?:Using|[Ff]rom|[IiOo]n) [^,]+, )?{_SOFTENER}(?P<order>{VERB} .+)"
_FORBIDS = re.compile(rf"(?:{PROHIBITING}|You (?:should|must) (?:not|never)) (?:attempt to )?(?P<act>[A-Za-z-]+ .+)")
_WHEN_FIRST = re.compile(rf"(?P<when>(?:If|Before) [^,]+), {_ORDER}")
_WHEN_LAST = re.compile(rf"{_SOFTENER}(?P<order>{VERB} [^,]+?) (?P<when>(?:before|if) [^,]+)\.")
_GOAL = re.compile(rf"(?:In order to|To) (?P<goal>[^,]+), {_ORDER}")
_MENU_ENTRY = r"[A-Z][\w-]*(?: (?!to |and (?:then|tap|select|click|choose|enter|follow)\b)[\w&-]+){0,3}"
_MENU_PATH = re.compile(
    rf"(?:(?:From|In|On) [^,]+, )?(?i:tap|click|select|open|go to) (?P<path>{_MENU_ENTRY}(?: > {_MENU_ENTRY})+)"
    r"(?:\.|,? (?:and|to) .+)"
)
_GOAL_ABOVE = re.compile(r"(?:In order to|To) (?P<goal>[^,.]+?)(?:, (?:follow|do|perform|use) th[^,.]+)?:")
_TOOL = re.compile(rf"Use an? (?P<tool>{_NOUNS})to (?P<goal>{VERB} the [\w -]+)\.")
_CHECK = re.compile(
    r"(?:Always )?(?i:make sure|ensure|verify|check)(?: that)? (?P<state>the [^,]+?) (?P<when>before \w+ing [^,]+)\."
)
_LOCATED = re.compile(
    rf"(?=The ){_SUBJECT}(?P<verb>is|are) (?:located|found) (?P<where>(?:on|at|in|under|behind|inside) [^,]+)\."
)
_INDICATES = re.compile(rf"(?P<sign>(?:An?|The) {_NOUNS})(?:indicates|means) that (?P<meaning>the [^,]+)\.")
_FAULT = re.compile(r"\b(?:fails?|slips?|leaks?|stuck|lost|damaged|worn|loose|low|too|blown|overheats?|unable)\b")
_HAZARD = re.compile(r"safe|warning|danger|caution|hazard", re.I)
_PRONOUN = re.compile(r"\b(?:it|its|them|they|so|one|such|same|other|another|again|still|also|otherwise|either)\b")

_SIGNAL = re.compile(r"^\W*(?:(?:warning|danger|caution|attention|important|note|notice|tip)s?\b[:!]? *)?", re.I)
_LABELLED = re.compile(r"(?P<label>[A-Z][\w ()/.-]{2,50}): (?P<value>.+)")
_CAPTION = re.compile(r"Table \d+\w?[.:]? ?[–-]? ?(?P<name>.+)")
# Legal text is not what a technician asks about.
_LEGAL = re.compile(r"warranty|licen[cs]e|copyright|trademark|disclaimer|legal|revision history", re.I)


def draft_by_rule(*, title: str, text: str, product: str = "") -> list[DraftQuery]:
    """`product` is what the manual calls its equipment, for questions that would otherwise name nothing."""
    context = Context(title, product)
    drafts = () if _LEGAL.search(context.heading) else _drafts(text, context)
    return [replace(draft, question=with_subject(draft.question, context)) for draft in drafts]


def _drafts(text: str, context: Context) -> Iterator[DraftQuery]:
    # Some exports repeat the heading at the start of the text, with no break after it.
    found = statements(re.sub(rf"^{re.escape(context.heading)} (?=[A-Z])", "", text))
    yield from _from_tables(found, context)
    prose = [statement for statement in found if not statement.header and len(statement.text) <= LONGEST_SENTENCE]
    yield from _from_menu_path(prose, context) or _from_steps(prose, text, context)
    if len(found) == 1 and english.is_measure(context.heading):
        # The heading is the label, and the text its value.
        above = replace(context, title=context.title.rpartition(" > ")[0])
        yield from from_pair(context.heading, text, owner=above.owner)
    sentences = [_plain(statement) for statement in prose]
    for statement, before, sentence, following in zip(
        prose, ["", *sentences], sentences, [*sentences[1:], ""], strict=False
    ):
        for item in statement.text.split("•") if is_general(statement.lead_in) and not statement.is_step else ():
            if pair := _LABELLED.fullmatch(item.strip("- ")):
                yield from from_pair(pair["label"], pair["value"], owner=context.owner)
        # An interval may stand alone, as the title of its task.
        whole = f"{sentence} {following}" if re.fullmatch(rf"{INTERVAL}\.", sentence) else sentence
        for draft in (_interval(whole), _count_or_code(sentence, context), _quantity(sentence, context)):
            yield from [replace(draft, doubts=draft.doubts + statement.is_step)] if draft else []
        # In the middle of a procedure, an instruction depends on the steps before it.
        if not statement.is_step and (draft := _prohibition(sentence) or _description(sentence)):
            yield draft
        elif not statement.is_step and (draft := _instruction(sentence, context)):
            # Next to other orders, this one may be only one step of the answer.
            beside = sum(bool(re.fullmatch(_ORDER, other)) for other in (before, following))
            yield replace(draft, doubts=draft.doubts + beside)


def _from_tables(found: Sequence[Statement], context: Context) -> Iterator[DraftQuery]:
    above, are_captions_above = "", None
    for header, run in groupby(found, key=lambda statement: statement.header):
        rows = list(run)
        if not header:
            above = rows[-1].text
            continue
        # The first table shows whether captions stand above their tables or below them.
        caption = _CAPTION.fullmatch(above)
        are_captions_above = bool(caption) if are_captions_above is None else are_captions_above
        title = f"{context.heading} > {caption['name']}" if caption and are_captions_above else context.title
        table = [cells(row.text) for row in rows]
        yield from from_table(cells(header), table, lead_in=rows[0].lead_in, context=replace(context, title=title))
        above = ""


def _plain(statement: Statement) -> str:
    return _SIGNAL.sub("", english.without_marks(english.without_asides(statement.text)))


def _interval(sentence: str) -> DraftQuery | None:
    if found := _INTERVAL_FIRST.fullmatch(sentence) or _INTERVAL_LAST.fullmatch(sentence):
        # In "use a brush to clean the bed", the task is the cleaning.
        task = english.steps_in(re.sub(r"^(?i:use) .+? to ", "", found["task"].strip()))[0]
        asked = f"I {task}" if _stands_alone(task) else ""
    elif found := _INTERVAL_PASSIVE.fullmatch(sentence):
        asked = f"{lowered(found['subject'])}be {found['done']}"
    if not found or not asked:
        return None
    return DraftQuery(f"How often should {asked}?", (found["interval"].lower(),), QueryType.PROCEDURE, "interval")


def _count_or_code(sentence: str, context: Context) -> DraftQuery | None:
    doubts = 0
    if (found := _PART.fullmatch(sentence)) and (found["of"] or context.part):
        question, fact = f"What is the {found['what']}{found['of'] or f' of the {context.part}'}?", found["code"]
    elif found := _DEFAULT.fullmatch(sentence):
        question, fact = f"What is the {found['what'].strip()}?", found["code"]
    elif (found := _HAS.fullmatch(sentence)) and not leading_value(fact := f"{found['count']} {found['things']}"):
        helper = "do" if found["verb"].split()[0] in ("have", "come", "are") else "does"
        subject = _subject(found["subject"])
        question = f"How many {found['things']} {helper} {subject} have?"
        # Such sentences often describe a picture or the packaging.
        doubts = 2 * (" of " in subject)
    else:
        return None
    return DraftQuery(question, (fact,), QueryType.SPECIFICATION, "count", doubts)


def _quantity(sentence: str, context: Context) -> DraftQuery | None:
    for pattern in (_IS, _HAS_MEASURE, _DOES, _TAKES, _ACTS_AT, _SETS, _LASTS, _RATED):
        if not (found := pattern.fullmatch(sentence)) or not (value := leading_value(found["rest"])):
            continue
        stuff = re.fullmatch(r" of (?:\S*[A-Z\d]\S* )*([a-z]+(?: [a-z]+)?)\.", value.rest) if pattern is _DOES else None
        # A second clause may go, unless it gives another value.
        rest = re.sub(r", (?:and|which|so) \D+$", "", value.rest)
        tail = _CONDITION.fullmatch("" if stuff else rest)
        if tail and (asked := _ask_for(found, value.dimension, stuff[1] if stuff else "", context)):
            return DraftQuery(f"{asked}{tail['condition'] or ''}?", (value.text,), QueryType.SPECIFICATION, "quantity")
    return None


def _ask_for(found: re.Match[str], dimension: str, stuff: str, context: Context) -> str:
    """The question that a sentence's value answers, up to its condition. Empty if there is no plain one."""
    parts, word, pattern = found.groupdict(), english.measure_word(dimension), found.re
    subject, verb = _subject(parts.get("subject", "")), parts.get("verb", "").lower()
    if pattern is _IS and english.is_measure(subject):
        if not english.specific_words(subject) and context.owner and " for " not in parts["rest"]:
            subject += "" if " of " in subject else f" of the {context.owner}"
        return f"What should {subject} be" if " " in verb else f"What {verb} {subject}"
    if pattern is _HAS_MEASURE and english.is_measure(parts["measure"]):
        return f"What is the {parts['measure']}of {subject}"
    if pattern is _DOES and word:
        what = "What voltage" if word == "voltage" else f"How much {stuff or ('' if verb[:5] == 'weigh' else word)}"
        helper = parts["modal"] or ("does" if verb.endswith("s") else "do")
        return f"{what.strip()} {helper} {subject} {verb.removesuffix('s')}" if what != "How much capacity" else ""
    if pattern is _TAKES and dimension == "time":
        return f"How long does {subject} take to {parts['task']}"
    if pattern is _ACTS_AT and word:
        return f"At what {word} does {subject} {verb}{parts['more']}"
    if pattern is _SETS:
        thing = parts["thing"].strip()
        return f"What is the tightening torque for {thing}" if word == "torque" else f"What should I {verb} {thing} to"
    if pattern is _LASTS and dimension == "time" and re.search(r" (?:before|after|when) ", parts["rest"]):
        return f"How long should I {lowered(parts['task']).strip()}"
    if pattern is _RATED and word:
        return f"What {word} {verb} {subject} {parts['how']}"
    return ""


def _subject(words: str) -> str:
    return re.sub(r"^(?!the |each |your )(?=[a-z])", "the ", lowered(words.strip()))


def _prohibition(sentence: str) -> DraftQuery | None:
    if not (found := _FORBIDS.fullmatch(sentence)):
        return None
    # Keep the conditions. Without them, the fact would forbid more than the manual does.
    act = re.split(r"[.!]$|,? (?:because|since|as (?:this|it|doing)) ", found["act"])[0]
    act = re.sub(r"^\w+", lambda verb: verb[0].lower(), act)
    if not _stands_alone(act) or has_negation(act.replace("without", "")) or re.search(r"\b(?:unless|except)\b", act):
        return None
    # “Do not exceed 40 V” makes a question that holds its own limit.
    doubts = bool(re.search(r"\d| and | or ", act)) + (not re.search(r"\b(?:the|your) ", act))
    doubts += len(act.split()) < 3
    return DraftQuery(f"Is it OK to {act}?", (f"do not {act}",), QueryType.SAFETY, "prohibition", doubts)


def _description(sentence: str) -> DraftQuery | None:
    """Where a part is, or what a light or a sound means."""
    if found := _LOCATED.fullmatch(sentence):
        question, kind, rule = f"Where {found['verb']} {_subject(found['subject'])}?", QueryType.GENERAL, "place"
        fact = found["where"]
    elif (found := _INDICATES.fullmatch(sentence)) and re.search(r"(?:LED|light|lamp|indicator|beep) $", found["sign"]):
        question, kind, rule = f"What does {lowered(found['sign'])}mean?", QueryType.TROUBLESHOOTING, "meaning"
        fact = found["meaning"]
    else:
        return None
    return DraftQuery(question, (fact,), kind, rule) if _stands_alone(fact) else None


def _instruction(sentence: str, context: Context) -> DraftQuery | None:
    kind = QueryType.SAFETY if _HAZARD.search(context.title) else QueryType.PROCEDURE
    if found := _CHECK.fullmatch(sentence):
        if _stands_alone(found["when"]) and _stands_alone(found["state"]):
            return DraftQuery(f"What should I check {found['when']}?", (found["state"],), kind, "condition", 1)
    elif found := _WHEN_FIRST.fullmatch(sentence) or _WHEN_LAST.fullmatch(sentence):
        when = found["when"][0].lower() + found["when"][1:]
        is_fault = (
            when.startswith("if")
            and not when.startswith("if you ")
            and (has_negation(when) or bool(_FAULT.search(when)))
        )
        if (is_fault or re.match(r"before (?:you |\w+ing )", when)) and _stands_alone(when) and len(when.split()) > 3:
            kind = QueryType.TROUBLESHOOTING if is_fault else kind
            # A manual may ask for several things before one task, and any of them would be a right answer.
            return _with_steps(f"What should I do {when}?", found["order"], kind, "condition", int(not is_fault))
    elif (found := _GOAL.fullmatch(sentence)) and _is_goal(found["goal"]):
        return _with_steps(f"How do I {found['goal']}?", found["order"], kind, "goal", 0)
    elif (found := _TOOL.fullmatch(sentence)) and _is_goal(found["goal"]):
        return DraftQuery(f"What should I use to {found['goal']}?", (found["tool"].strip(),), kind, "tool", 1)
    return None


def _with_steps(question: str, order: str, kind: QueryType, rule: str, doubts: int) -> DraftQuery | None:
    """None unless every step of the order is a fact, since the rest would be half an answer."""
    steps = english.steps_in(order)
    if len(steps) > MOST_FACTS or not all(map(_is_step, steps)):
        return None
    # A lone “tap Pause” doesn't say where.
    return DraftQuery(question, tuple(steps), kind, rule, doubts + (len(" ".join(steps).split()) < 3))


def _from_menu_path(prose: Sequence[Statement], context: Context) -> list[DraftQuery]:
    """A section that gives one way through the menus tells where its heading's feature is."""
    sentences = [sentence for sentence in map(_plain, prose) if " > " in sentence]
    found = _MENU_PATH.fullmatch(sentences[0]) if len(sentences) == 1 else None
    heading, (first, *others) = context.heading, context.heading.split() or [""]
    if not found or is_general(heading) or not re.fullmatch(r"[\w-]+(?: [\w-]+){0,5}", heading):
        return []
    above, _, last = found["path"].rpartition(" > ")
    if last.lower() == heading.lower():
        # The question gives the last entry, so the fact is the way to it.
        question, fact = f"Where in the menus do I find {heading}?", above
    elif task := english.as_task(heading) or (lowered(heading) if others and first.lower() in english.VERBS else ""):
        # If the path doesn't end at the task, it is only the first step.
        question, fact = f"How do I {task}?", found["path"] if terms(last) & terms(task) else ""
    else:
        return []
    is_telling = english.specific_words(re.sub(r"(?i)\bmore\b", "", fact))
    return [DraftQuery(question, (fact,), QueryType.PROCEDURE, "menu", int(not others))] if is_telling else []


def _from_steps(prose: Sequence[Statement], text: str, context: Context) -> Iterator[DraftQuery]:
    """Steps under a line such as “To reset the pump:”, or under a heading that names a task."""
    numbers = re.findall(r"^(\d+)[.)] ", text, re.MULTILINE)
    # The chunk must hold the start of one procedure, and of no other.
    if not prose or (numbers and (numbers[0] != "1" or numbers.count("1") > 1)):
        return
    listed = [statement for statement in prose if statement.is_step] or prose
    lead_in = listed[0].lead_in
    above = _GOAL_ABOVE.fullmatch(english.without_marks(lead_in))
    task = above["goal"] if above else "" if lead_in else english.as_task(context.heading)
    orders = [re.fullmatch(_ORDER, _plain(statement)) for statement in listed]
    if not numbers:
        # In prose, an order that says where to begin tells the steps from the introduction and the warnings.
        start = next((at for at, order in enumerate(orders) if order and order[0].startswith("From ")), 0)
        orders = list(takewhile(bool, orders[start:]))
    if not _is_goal(task) or not orders or not orders[0]:
        return
    steps = [step for order in orders if order for step in english.steps_in(order["order"])]
    facts = [step for step in dict.fromkeys(steps) if _is_step(step)]
    # Prefer steps that belong to this task to ones, such as switching off, that begin every task.
    chosen = sorted(facts, key=lambda step: terms(step).isdisjoint(terms(task)))[:MOST_FACTS]
    if len(facts) > 1 and len(facts) * 2 >= len(steps):
        in_order = tuple(step for step in facts if step in chosen)
        yield DraftQuery(f"How do I {task}?", in_order, QueryType.PROCEDURE, "steps", int(not numbers))


def _stands_alone(clause: str) -> bool:
    """Whether a clause is short, unbroken, not in capitals, and needs no sentence before it."""
    is_plain = re.fullmatch(r"[\w'’/%°+-]+(?:(?: |\.(?=\d))[\w'’/%°+-]+)+", clause)
    is_shouted = re.search(r"[A-Z]{3,} [A-Z]{2,} [A-Z]{3,}", clause)
    return bool(is_plain) and not is_shouted and len(clause.split()) <= LONGEST_CLAUSE and not _PRONOUN.search(clause)


def _is_goal(goal: str) -> bool:
    verb, _, rest = goal.partition(" ")
    # There are many ways to use, avoid or ensure something, so no one answer can be expected.
    is_open = verb in ("use", "avoid", "prevent", "ensure", "reduce", "help", "get", "learn", "keep", "protect", "do")
    is_about = english.specific_words(rest) or english.ANY_PRODUCT.intersection(english.words(rest))
    return _stands_alone(goal) and not is_open and bool(is_about)


def _is_step(step: str) -> bool:
    rest = step.partition(" ")[2]
    # With “or”, an answer that gives one of the ways is right too.
    is_single = not re.search(r"\bor\b|[,:]", step)
    # A second verb is a clause of its own, or the next sentence run on.
    is_single = is_single and not re.search(r"\b(?:is|are|can|will|may|that|which|you)\b|[\"“]", step)
    # Any task may be done with these.
    rest = re.sub(
        r"^and \w+ |\b(?:OK|[Ss]elect|Enter|Next|Done|Submit|Apply|Save|up|down|left|right|directional|arrow)\b",
        "",
        rest,
    )
    is_telling = english.specific_words(rest) or re.search(r"\b[A-Z]", rest)
    return is_whole(step) and is_single and bool(is_telling) and not _PRONOUN.search(step)
