"""Drafts queries from a chunk with no model: from tables, quantities, warnings and steps. It reads English only.

A rule takes a sentence only if it accounts for all of it. A sentence that says more is left alone.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from facts.negation import PROHIBITING, has_negation
from facts.statements import Statement, cells, statements
from sampling import english
from sampling.drafts import MOST_FACTS, DraftQuery, QueryType, is_whole
from sampling.english import VERB, leading_value, lowered
from sampling.subjects import Context, has_unknown_subject, is_general, with_subject
from sampling.table_rules import INTERVAL, from_pair, from_table

LONGEST_SENTENCE = 400
LONGEST_CLAUSE = 13
MOST_STEPS = 5

# A short noun phrase, with no clause inside it.
_NOUNS = (
    r"(?:(?!(?i:is|are|was|be|can|will|may|must|should|to|that|which|when|if|but|not|and|or|you|we|also|only|then)\b)"
    r"[\w/'’-]+(?:\.\d\w*)? ){1,8}?"
)
_SUBJECT = (
    rf"(?P<subject>(?!(?:In|On|At|For|With|There|Both|So|All|By|As|The (?:other|same)|An?|Some|Most|Other)\b){_NOUNS})"
)
_CONDITION = re.compile(
    r"(?: ?[AD]C)?(?P<condition> (?:in|at|with|when|before|after|during|on|for|between)(?: [A-Za-z][\w-]*){1,7})?[.!]?"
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
    rf"(?P<verb>(?i:set|adjust|tighten|torque|inflate)) (?P<thing>the {_NOUNS})"
    r"(?:to (?:a \w+ of )?|with a torque of )(?P<rest>.+)"
)
_LASTS = re.compile(rf"(?P<task>{VERB} (?:and hold )?{_NOUNS})for (?P<rest>.+)")
_WAITS = re.compile(r"(?:Always )?(?P<task>Wait) (?:for )?(?P<rest>.+)")
_LIMITED = re.compile(rf"{_SUBJECT}(?:must|should|may) (?:not|never) (?P<verb>exceed|(?:fall|drop) below) (?P<rest>.+)")
_KEEPS = re.compile(rf"(?:Always )?(?P<verb>Keep|Leave|Maintain) an? (?P<measure>{_NOUNS})of (?P<rest>.+)")
_AFTER_TASK = rf"(?:at least |after |once )?{INTERVAL}(?:, or sooner .+| to (?:ensure|prevent|avoid|keep) \D+|\.)"
_SCHEDULE = re.compile(rf"{INTERVAL}(?i: maintenance| checks?| tasks| inspections?| service)?:?")
_INTERVAL_FIRST = re.compile(rf"{INTERVAL}[,.] (?P<task>{VERB} .+)")
_INTERVAL_LAST = re.compile(rf"(?:Always |It is recommended to )?(?P<task>{VERB} (?:[\w-]+ ){{1,8}}?){_AFTER_TASK}")
_INTERVAL_PASSIVE = re.compile(rf"{_SUBJECT}(?:should|must|needs? to|has to) be (?P<done>[a-z]+ed) {_AFTER_TASK}")
_PART = re.compile(r"(?:Its|The) (?P<what>(?:part|order) number)(?P<of> (?:of|for) .+?)? is (?P<code>\S*\d\S*)\.")

# Warnings and steps.
_SOFTENER = r"(?:(?i:then|first|next|finally|always|simply|please|carefully|gently|you must|you should),? )*"
_ORDER = re.compile(rf"{_SOFTENER}(?P<order>{VERB} .+)")
_FORBIDS = re.compile(
    # A few words and a colon are the warning's title.
    r"(?:[A-Z]\w+(?: [A-Z]\w+){0,3}: )?"
    r"(?:(?:To (?:avoid|prevent|reduce)|For (?:your )?(?:own )?safety|Due to)[^,]*, "
    r"|(?P<when>(?:When|While|If) (?!it\b)[^,]+), )?(?:[Pp]lease )?"
    rf"(?:{PROHIBITING}|You (?:should|must) (?:not|never)) (?:(?:attempt|try) to )?(?P<act>[A-Za-z-]+ .+)[.!]"
)
_REASON = re.compile(
    r"[,;]? (?:because|since|otherwise|as (?:this|it|they|doing|there)|(?:in order )?to (?:avoid|prevent|ensure))\b"
    r"|[,;] (?:it|this|they) (?:can|may|could|will|might) "
)
# Nobody asks whether it is OK to do what is wrong by definition, or what only makes sense as an order.
_GOES_WITHOUT_SAYING = re.compile(
    r"^(?:abuse|misuse|damage|forget|hesitate|worry|panic|ignore|neglect|fail|exceed|rely|assume|confuse|proceed|be"
    r"|over[a-z-]+)\b|\b(?:too|excessive\w*|exceeds?|wrong|in(?:correct|appropriate)\w*|improper\w*|un(?:suit|necess)\w+)\b"
)
_CIRCUMSTANCE = re.compile(r" (?:while|when|if|with|without|in|into|on|near|to|from|for|during|until|under|by|as) ")
_IF_FAULT = re.compile(rf"If (?P<when>the [^,]+), {_SOFTENER}(?P<order>{VERB} .+)\.")
_MENU_ENTRY = r"[A-Z][\w-]*(?: (?!to |and (?:then|tap|select|click|choose|enter|follow)\b)[\w&-]+){0,3}"
_MENU_PATH = re.compile(
    rf"(?:(?:From|In|On) [^,]+, )?(?i:tap|click|select|open|go to) (?P<path>{_MENU_ENTRY}(?: > {_MENU_ENTRY})+)"
    r"(?:\.|,? (?:and|to) .+)"
)
_GOAL_ABOVE = re.compile(r"(?:In order to|To) (?P<goal>[^,.]+?)(?:, (?:follow|do|perform|use) th[^,.]+)?:")
_FAULT = re.compile(r"\b(?:fails?|slips?|leaks?|stuck|lost|damaged|worn|loose|low|too|blown|overheats?|unable)\b")
_HAZARD = re.compile(r"safe|warning|danger|caution|hazard", re.I)
_PRONOUN = re.compile(
    r"\b(?:(?<!while )(?<!when )(?<!if )it|its|them|they|so|one|such|same|other|another|again|still|also|otherwise"
    r"|either|etc)\b"
)

_SIGNAL = re.compile(r"^\W*(?:(?:warning|danger|caution|attention|important|note|notice|tip)s?\b[:!]? *)?", re.I)
_LABELLED = re.compile(r"(?P<label>[A-Z][\w ()/.-]{2,50}): (?P<value>.+)")
_CAPTION = re.compile(r"Table \d+\w?[.:]? ?[–-]? ?(?P<name>.+)")
# Legal text is not what a technician asks about.
_LEGAL = re.compile(r"warranty|licen[cs]e|copyright|trademark|disclaimer|legal|revision history", re.I)


def draft_by_rule(*, title: str, text: str, product: str = "", nouns: frozenset[str] = frozenset()) -> list[DraftQuery]:
    """`product` is what the manual calls its equipment, and `nouns` are the things that its sentences speak of."""
    context = Context(title, product)
    return [
        replace(
            draft,
            question=with_subject(draft.question, context),
            doubts=draft.doubts + has_unknown_subject(draft.question, product, nouns),
        )
        for draft in (() if _LEGAL.search(context.heading) else _drafts(text, context))
    ]


def _drafts(text: str, context: Context) -> Iterator[DraftQuery]:
    # Some exports repeat the heading at the start of the text, with no break after it.
    found = statements(re.sub(rf"^{re.escape(context.heading)} (?=[A-Z])", "", text))
    yield from _from_tables(found, context)
    prose = [statement for statement in found if not statement.header and _is_short(statement)]
    yield from _from_menu_path(prose, context) or _from_steps(prose, text, context)
    if len(found) == 1 and english.is_measure(context.heading):
        # The heading is the label, and the text its value.
        above = replace(context, title=context.title.rpartition(" > ")[0])
        yield from from_pair(context.heading, text, owner=above.owner)
    prose += _boxed_warnings(found)
    sentences = [_plain(statement) for statement in prose]
    for statement, before, sentence, following in zip(
        prose, ["", *sentences], sentences, [*sentences[1:], ""], strict=False
    ):
        if re.match(r"(?:If|When|While|After|Before|During|In case)\b", statement.lead_in):
            # What follows holds only then.
            continue
        for item in statement.text.split("•") if is_general(statement.lead_in) and not statement.is_step else ():
            if pair := _LABELLED.fullmatch(item.strip("- ")):
                yield from from_pair(pair["label"], pair["value"], owner=context.owner)
        # In the middle of a procedure, a sentence depends on the steps before it. Warnings are often numbered too.
        is_step = statement.is_step and not _HAZARD.search(context.heading)
        # An interval may stand alone, as the title of its task.
        whole = f"{sentence} {following}" if re.fullmatch(rf"{INTERVAL}\.", sentence) else sentence
        if (title := _SCHEDULE.fullmatch(statement.lead_in or context.heading)) and not re.search(INTERVAL, whole):
            whole = f"{title['interval']}, {sentence}"
        for value in filter(None, (_interval(whole), _part_number(sentence, context), _quantity(sentence, context))):
            yield replace(value, doubts=value.doubts + is_step)
        if draft := _prohibition(sentence):
            # After “If the case is cracked, …”, it may hold only then.
            yield replace(draft, doubts=draft.doubts + (is_step or before.startswith(("If ", "When "))))
        # Before another order, a remedy may be only the first step of the answer.
        elif not is_step and not _ORDER.fullmatch(following) and (draft := _remedy(sentence)):
            yield draft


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


def _boxed_warnings(found: Sequence[Statement]) -> list[Statement]:
    """A warning in a box is read as a table, with its sign or its signal word in a cell of its own."""
    rows = dict.fromkeys(row for statement in found if statement.header for row in (statement.header, statement.text))
    texts = ({cell for cell in cells(row) if _SIGNAL.sub("", cell.replace("[symbol]", ""))} for row in rows)
    return [sentence for text in texts if len(text) == 1 for sentence in statements(text.pop()) if _is_short(sentence)]


def _is_short(statement: Statement) -> bool:
    return len(statement.text) <= LONGEST_SENTENCE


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


def _part_number(sentence: str, context: Context) -> DraftQuery | None:
    if not (found := _PART.fullmatch(sentence)) or not (found["of"] or context.part):
        return None
    question = f"What is the {found['what']}{found['of'] or f' of the {context.part}'}?"
    return DraftQuery(question, (found["code"],), QueryType.SPECIFICATION, "part")


def _quantity(sentence: str, context: Context) -> DraftQuery | None:
    for pattern in (_IS, _HAS_MEASURE, _DOES, _TAKES, _ACTS_AT, _SETS, _LASTS, _WAITS, _RATED, _LIMITED, _KEEPS):
        if not (found := pattern.fullmatch(sentence)) or not (value := leading_value(found["rest"])):
            continue
        stuff = re.fullmatch(r" of (?:\S*[A-Z\d]\S* )*([a-z]+(?: [a-z]+)?)\.", value.rest) if pattern is _DOES else None
        # A second clause may go, unless it gives another value.
        rest = re.sub(r", (?:and|which|so) \D+$", "", value.rest)
        tail = _CONDITION.fullmatch("" if stuff else rest)
        if tail and (asked := _ask_for(found, value.dimension, stuff[1] if stuff else "", context)):
            question = f"{asked}{tail['condition'] or ''}?"
            # “The connectors” and “the maximum electrical frequency” lean on the sentences around them.
            doubts = int(len(english.specific_words(question)) < 2)
            is_named = context.product and context.product in question
            return DraftQuery(question, (value.text,), QueryType.SPECIFICATION, "quantity", 0 if is_named else doubts)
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
    if pattern in (_LASTS, _WAITS) and dimension == "time" and re.search(r" (?:before|after|when) ", parts["rest"]):
        return f"How long should I {lowered(parts['task']).strip()}"
    if pattern is _LIMITED and english.is_measure(subject) and subject.startswith("the "):
        limit = "maximum" if verb == "exceed" else "minimum"
        return f"What is the {limit} {subject.removeprefix('the ').removeprefix(f'{limit} ')}"
    if pattern is _KEEPS and english.is_measure(parts["measure"]) and " between " in parts["rest"]:
        return f"What {parts['measure']}should I {verb}"
    if pattern is _RATED and word:
        return f"What {word} {verb} {subject} {parts['how']}"
    return ""


def _subject(words: str) -> str:
    return re.sub(r"^(?!the |each |your )(?=[a-z])", "the ", lowered(words.strip()))


def _prohibition(sentence: str) -> DraftQuery | None:
    if not (found := _FORBIDS.fullmatch(sentence)):
        return None
    # Keep the conditions. Without them, the fact would forbid more than the manual does.
    act = re.sub(r"^\w+", lambda verb: verb[0].lower(), _REASON.split(found["act"])[0])
    act = re.sub(r"\bthis (?=\w+)", "the ", act)
    # A list of single things, such as “petrol, thinner or acid”, is no break.
    listed = re.sub(r",(?= [\w-]+(?: [\w-]+)?(?:,| or ))|,(?= or )", "", act) if " or " in act else act
    if (
        not _stands_alone(listed)
        or has_negation(act.replace("without", ""))
        or re.search(r"\b(?:unless|except)\b", act)
    ):
        return None
    # With two verbs it is two questions. A capital or a last word in “-ing” is where a line was joined or cut wrongly.
    if _GOES_WITHOUT_SAYING.search(act) or re.search(
        rf" (?:or|and) {VERB} .* (?:or|and) |\b(?:The|Do|If|using$)\b", act
    ):
        return None
    asked = f"{act} {lowered(found['when'])}" if found["when"] else act
    if found["when"] and not _stands_alone(found["when"]):
        return None
    # “Do not open the housing” may hold only in its section. A circumstance or a part's full name tells which is meant.
    is_complete = len(asked.split()) > 3 and (_CIRCUMSTANCE.search(asked) or len(english.specific_words(act)) > 2)
    # “Do not tow above 40 km/h” makes a question that holds its own limit.
    doubts = (not is_complete) + bool(re.search(rf"\b\d|^\S+ (?:to|on|in)\b|\w \w+ (?:or|and) {VERB} ", act))
    return DraftQuery(f"Is it OK to {asked}?", (f"do not {act}",), QueryType.SAFETY, "prohibition", doubts)


def _remedy(sentence: str) -> DraftQuery | None:
    if not (found := _IF_FAULT.fullmatch(sentence)) or not _stands_alone(when := found["when"]):
        return None
    steps = english.steps_in(found["order"])
    if not (has_negation(when) or _FAULT.search(when)) or len(steps) > MOST_FACTS or not all(map(_is_step, steps)):
        return None
    return DraftQuery(f"What should I do if {when}?", tuple(steps), QueryType.TROUBLESHOOTING, "remedy", 1)


def _from_menu_path(prose: Sequence[Statement], context: Context) -> list[DraftQuery]:
    """A section that gives one way through the menus tells where its heading's feature is."""
    sentences = [sentence for sentence in map(_plain, prose) if " > " in sentence]
    found = _MENU_PATH.fullmatch(sentences[0]) if len(sentences) == 1 else None
    above, _, last = found["path"].rpartition(" > ") if found else ("", "", "")
    # The question gives the last entry, so the fact is the way to it.
    if last.lower() != context.heading.lower() or is_general(last) or not english.specific_words(above):
        return []
    question = f"Where in the menus do I find {context.heading}?"
    return [DraftQuery(question, (above,), QueryType.PROCEDURE, "menu", int(" " not in last or "More" in above))]


def _from_steps(prose: Sequence[Statement], text: str, context: Context) -> Iterator[DraftQuery]:
    """A short numbered list under a line such as “To reset the pump:”, or under a heading that names a task."""
    numbers = re.findall(r"^(\d+)[.)] ", text, re.MULTILINE)
    listed = [statement for statement in prose if statement.is_step]
    # The chunk must hold the start of one procedure, and of no other.
    if not listed or numbers[:1] != ["1"] or numbers.count("1") > 1:
        return
    above = _GOAL_ABOVE.fullmatch(english.without_marks(listed[0].lead_in))
    task = above["goal"] if above else "" if listed[0].lead_in else english.as_task(context.heading)
    orders = [found["order"] for statement in listed if (found := _ORDER.fullmatch(_plain(statement)))]
    steps = [*dict.fromkeys(step for order in orders for step in english.steps_in(order))]
    # Every step must be a fact, since a few steps of many are not what a right answer has to say.
    if _is_goal(task) and 1 < len(numbers) <= len(steps) <= MOST_STEPS and all(map(_is_step, steps)):
        yield DraftQuery(f"How do I {task}?", tuple(steps), QueryType.PROCEDURE, "steps")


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
