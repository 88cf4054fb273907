"""Questions from warnings, requirements and steps."""

import re
from collections.abc import Iterator, Sequence

from sampling.drafting import english
from sampling.drafting.drafts import Draft, Kind
from sampling.drafting.english import VERB, clause, lowered
from sampling.drafting.values import SUBJECT
from sampling.statements import quantities, terms

# Longer facts are missed by right answers in other words.
LONGEST_FACT = 9
LONGEST_CONDITION = 16
MOST_STEPS = 3

_SOFTENER = (
    r"(?:(?i:then|first|next|always|promptly|carefully|gently|you can|you must|you should|you will need to),? )*"
)
_OPENING = r"(?:(?:Using|Before) [^,]+, )?"
_ORDER = rf"{_SOFTENER}(?P<order>{VERB} .+)"
# A ban that follows its condition is left alone.
_ALWAYS = r"(?!.*\b(?i:if|when|while|unless|for)\b.*\b(?i:never|not|don['’]t)\b)"
_FORBIDS = re.compile(rf"{_ALWAYS}(?:.+, )?(?i:never|do not|don['’]t) (?P<act>[a-z-]+ .+)")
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
# "Press the button" had a picture in it.
_CUT_SHORT = re.compile(r" (?:an?|the|to|of|and|with|by|for|from|at|the (?:button|key|icon))$")
_PRONOUN = re.compile(r"\b(?:it|they|them|you)\b")
_HAZARD = re.compile(r"safe|warning|danger|caution|hazard", re.I)


def from_sentence(sentence: str, *, title: str) -> Iterator[Draft]:
    kind = Kind.SAFETY if _HAZARD.search(title) else Kind.PROCEDURE
    if found := _FORBIDS.fullmatch(sentence) or _MUST_NOT.fullmatch(sentence):
        # Its conditions stay: without them, it would forbid more than the manual does.
        act = lowered(re.split(r"[;:!]|\.(?!\d)| (?:because|since|as) ", found["act"])[0])
        act = re.sub(r"^[A-Z]+\b", lambda verb: verb[0].lower(), act)
        if 2 < len(act.split()) <= LONGEST_CONDITION and not _VAGUE.search(act):
            yield Draft(f"Is it OK to {act}?", (f"do not {act}",), Kind.SAFETY, "prohibition")
    elif found := _WHEN_FIRST.fullmatch(sentence) or _WHEN_LAST.fullmatch(sentence):
        when = lowered(found["when"])
        if 3 < len(when.split()) <= LONGEST_CONDITION and len(terms(when)) > 1:
            kind = Kind.TROUBLESHOOTING if when.startswith("if") else kind
            yield Draft(f"What should I do {when}?", steps([found["order"]]), kind, "condition")
    elif (found := _LEADS_TO.fullmatch(sentence)) and _is_fact(result := _first(found["result"])):
        if len(found["when"].split()) <= LONGEST_CONDITION and not _PRONOUN.search(result):
            yield Draft(f"What happens if {found['when']}?", (result,), Kind.TROUBLESHOOTING, "result")
    elif (found := _CAUSES.fullmatch(sentence)) and _is_fact(result := _first(found["result"])):
        yield Draft(f"What can {lowered(found['subject'])}cause?", (result,), Kind.TROUBLESHOOTING, "result")
    elif (found := _LIKELIEST.fullmatch(sentence)) and _is_fact(answer := clause(found["answer"]), fewest=1):
        yield Draft(f"What is the {found['what']}?", (answer,), Kind.TROUBLESHOOTING, "likeliest")
    elif (found := _GOAL.fullmatch(sentence)) and len(terms(found["goal"])) > 1:
        yield Draft(f"How do I {found['goal'].strip()}?", steps([found["order"]]), kind, "goal")
    elif found := _TOOL.fullmatch(sentence):
        goal = re.split(r" with | to ", clause(found["goal"]))[0]
        if len(terms(goal)) > 1 and _is_fact(tool := re.sub(r"^(?:an?|the) ", "", found["tool"]), fewest=1):
            yield Draft(f"What should I use to {goal}?", (tool,), kind, "tool")
    elif found := _ONLY.fullmatch(sentence):
        thing = found["a"] or found["b"]
        yield Draft(f"What kind of {thing.split()[1]} should I use?", (thing,), kind, "tool")
    elif (found := _PLACES.fullmatch(sentence)) and _is_fact(found["where"]):
        yield Draft(f"Where should I {lowered(found['task'])}?", (found["where"],), kind, "place")
    elif (found := _PASSIVE.fullmatch(sentence)) and _is_fact(fact := clause(found["rest"]), fewest=1):
        helper, _, be = found["helper"].partition(" ")
        asked = " ".join(filter(None, [helper, lowered(found["subject"]).strip(), be, found["done"]]))
        fact = re.sub(r"^(?:an?|the) ", "", fact)
        if found["link"] == "as close to":
            yield Draft(f"Where {asked}?", (fact,), kind, "place")
        elif found["done"] == "made":
            yield Draft(f"What {asked} of?", (fact,), Kind.SPECIFICATION, "means")
        elif found["link"] not in ("from", "of", "by"):
            yield Draft(f"How {asked}?", (fact,), Kind.GENERAL, "means")


def from_section(sentences: Sequence[str], *, title: str, is_numbered: bool) -> Iterator[Draft]:
    """A section whose heading names a task, or that is a numbered list of steps."""
    *above, heading = english.headings(title)
    found = steps(sentences)
    if task := english.as_task(heading):
        found = tuple(step for step in found if not terms(task) <= terms(step) or quantities(step))
        if re.match(r"(?i:step) \d", title.rpartition(" > ")[2]) and above:
            task += f" when {above[-1][:1].lower()}{above[-1][1:]}" if above[-1].split()[0].endswith("ing") else ""
        yield Draft(f"How do I {task}?", found, Kind.PROCEDURE, "steps")
    elif is_numbered and len(found) > 1 and len(found) * 2 > len(sentences):
        asked = "What is the" if heading.endswith(("order", "sequence", "procedure")) else "What are the steps for"
        yield Draft(f"{asked} {lowered(heading)}?", found, Kind.PROCEDURE, "steps")


def steps(sentences: Sequence[str]) -> tuple[str, ...]:
    orders = [
        re.sub(r" (?:it|them)\b", "", clause(re.sub(r"^try (?=\w+ing )", "", lowered(found["order"]))))
        for sentence in sentences
        if re.match(_OPENING + _ORDER, sentence)
        for found in _STEPS.finditer(sentence)
    ]
    # "Use a brush" is mostly the first of several that will do.
    return tuple(order for order in orders if _is_fact(order, 3 if order.startswith("use ") else 2))[:MOST_STEPS]


def _first(results: str) -> str:
    return re.sub(r"^(?:an?|the) ", "", clause(results).partition(" and ")[0])


def _is_fact(phrase: str, fewest: int = 2) -> bool:
    is_brief = len(phrase.split()) <= LONGEST_FACT
    return is_brief and len(terms(phrase)) >= fewest and not _CUT_SHORT.search(phrase) and not _VAGUE.search(phrase)
