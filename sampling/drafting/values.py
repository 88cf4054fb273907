"""Questions from sentences that give a quantity or an interval."""

import re
from collections.abc import Iterator

from sampling.drafting import english
from sampling.drafting.drafts import Draft, Kind
from sampling.drafting.english import VERB, clause, leading_value, lowered
from sampling.statements import quantities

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


def from_sentence(sentence: str, *, heading: str, product: str) -> Iterator[Draft]:
    if found := _INTERVAL_FIRST.fullmatch(sentence) or _INTERVAL_LAST.fullmatch(sentence):
        # In "use a brush to clean the bed", the task is the cleaning.
        task = clause(re.sub(r"^(?i:use) .+? to ", "", found["task"]))
        yield Draft(f"How often should I {lowered(task)}?", (found["interval"].lower(),), Kind.PROCEDURE, "interval")
    elif found := _PART.fullmatch(sentence):
        owner = found["of"] or f" of the {lowered(heading)}"
        yield Draft(f"What is the {found['what']}{owner}?", (found["code"],), Kind.SPECIFICATION, "part")
    elif (found := _HAS.fullmatch(sentence)) and not leading_value(f"{found['count']} {found['things']}"):
        helper = "do" if found["verb"].split()[0] in ("have", "come", "are") else "does"
        subject = re.sub(r"^(?!the |an? )(?=[a-z])", "the ", lowered(found["subject"]))
        fact = f"{found['count']} {found['things']}"
        yield Draft(f"How many {found['things']} {helper} {subject}have?", (fact,), Kind.SPECIFICATION, "quantity")
    elif quantities(sentence) and (asked := _ask(sentence, product)):
        yield Draft(asked[0], (asked[1],), Kind.SPECIFICATION, "quantity")


def _ask(sentence: str, product: str) -> tuple[str, str] | None:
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
