"""The names that people and other tools give to a query's fields."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

from core.text import one_line
from evals.queries.spec import CHECKS, QuerySpec

# PART What every reader gives: named values from one place in a file, and notes on what was passed over.

MAX_ROWS = 200_000
# A small file can stand for much text: through a workbook's shared strings, or promptfoo's defaults.
MAX_CHARS = 100_000_000


class Cell(str):
    """A spreadsheet's text, in which lines and ` | ` have a meaning that they lack in JSON or YAML."""


@dataclass(frozen=True)
class UnreadableCell:
    """A cell that is an error only if its column is one that we use."""

    reason: str


@dataclass(frozen=True, slots=True)
class RawRow:
    place: str
    # Two sequences and no dict, since a sheet may have two columns of one name.
    names: tuple[str, ...]
    values: Sequence[Any]
    # Fields that it speaks for without naming them, as a list of assertions does for each kind that it lacks.
    covers: frozenset[str] = frozenset()
    # Why its checks were left out, if they were.
    held: str = ""


class BadValue(Exception):
    def __init__(self, column: str, problem: str) -> None:
        super().__init__(f", column {quoted(column)}: {problem}" if column else f": {problem}")


class Notes:
    """Each thing is said once, with the places where it holds."""

    def __init__(self) -> None:
        self._places: dict[str, list[str]] = defaultdict(list)

    def add(self, text: str, place: str = "") -> None:
        self._places[text].extend([place] if place else [])

    def lines(self) -> list[str]:
        return [f"{text} ({some(places)})." if places else f"{text}." for text, places in self._places.items()]


def quoted(text: str) -> str:
    return f"“{one_line(text, 80)}”"


def some(items: Sequence[str], limit: int = 5) -> str:
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + more


def listed(names: Iterable[str]) -> str:
    return some([quoted(name) for name in islice(filter(None, names), 1000)], 20) or "none"


# PART The names that people and other tools give to a query's fields.

# What an export adds to each query, so that an import knows which state of it the file started from.
REVISION = "revision"
EXPORTED = (*QuerySpec.model_fields, REVISION)

# Roles that are no field. An expected text becomes facts or a reference answer, by its length.
EXPECTED = "expected"
ACCEPTED = "accepted"
VARIABLE = "variable"

ALIASES = {
    "id": "query_id question_id test_id case_id test_case_id",
    "query": "question queries questions user_input input user_query user_question query_text question_text "
    "test_question test_query prompt frage pregunta domanda pergunta vraag",
    "vars": "variables",
    "type": "query_type question_type",
    "tags": "tag labels",
    "expected_facts": "expected_fact fact facts key_fact key_facts required_fact required_facts must_contain "
    "must_include must_mention keyword keywords expected_keywords",
    "forbidden_facts": "forbidden_fact forbidden must_not_contain must_not_include must_not_mention must_not_say",
    "required_warnings": "required_warning warning warnings safety_warning safety_warnings",
    "expected_sources": "expected_source expected_document expected_documents reference_context_ids",
    "reference_answer": "reference_output reference_response",
    "rubric": "rubrics criteria grading_notes",
    EXPECTED: "expected expected_answer expected_output expected_response expected_result ground_truth "
    "ground_truth_answer correct_answer gold_answer golden_answer right_answer true_answer ideal ideal_answer "
    "ideal_response",
    ACCEPTED: "ground_truths accepted_answers acceptable_answers gold_answers",
}
# These mean something else as often as not, so they count only where no plainer column does their job.
LAST_RESORTS = {
    "query": "message user_message inquiry body text q",
    "type": "category",
    EXPECTED: "answer reference a antwort respuesta réponse risposta resposta antwoord",
    ACCEPTED: "answers",
}
# Beside these, as in Ragas, `answer` is what the assistant said, and not what it should say.
SIGNS_OF_A_RUN = {"contexts", "retrievedcontexts", "userinput"}

# A heading with one of these words was probably meant as a check.
_SAYS_CHECK = re.compile(
    r"\b(?:expect\w*|must\w*|should\w*|required|mandatory|forbid\w*|prohibited|banned|disallowed|facts?|claims?"
    r"|warnings?|cautions?|rubrics?|criteri\w+|key ?(?:words?|points?|phrases?)|assert\w*|checks|abstain|contains?"
    r"|ground truths?|(?:gold|golden|ideal|correct|reference|model|target|desired) (?:answers?|responses?|outputs?))\b"
)
# Unless it is about something else: other tools' contexts, tools and measurements, or the team's bookkeeping.
_SAYS_OTHER = re.compile(
    r"^(?:notes?|comments?|metadata)\b|\b(?:contexts?|tools?|scores?|count|by|date|notes?|comments?)\b"
    r"|^(?:confidence|latency(?: ms)?)$"
)


def plain(name: str) -> str:
    """One spelling for `Expected Facts`, `expectedFacts`, `Expected fact(s)` and `Fact #2`."""
    return re.sub(r"[\W_]+", "", name[:200].casefold())


def _ranked(aliases: dict[str, str]) -> dict[str, tuple[str, int]]:
    return {plain(name): (role, rank) for role, names in aliases.items() for rank, name in enumerate(names.split(), 1)}


_SURE = _ranked(ALIASES) | {plain(name): (name, 0) for name in EXPORTED}
_UNSURE = _ranked(LAST_RESORTS)
_REPEATABLE = {"expected_facts", "forbidden_facts", "required_warnings", "expected_sources", "tags", EXPECTED}
_ANSWERS = {"expected_facts", "reference_answer", EXPECTED, ACCEPTED}


@lru_cache(maxsize=256)
def roles(names: tuple[str, ...]) -> tuple[str | None, ...]:
    """What each column is for, or None if nothing."""
    found: list[str | None] = [None] * len(names)
    spelled = [plain(name) for name in names]
    for table in (_SURE, _UNSURE):
        taken = set(found)
        if table is _UNSURE and taken & _ANSWERS:
            taken |= _ANSWERS
        matches = [(_look_up(name, table), index) for index, name in enumerate(spelled) if not found[index]]
        for (role, _), index in sorted((match, index) for match, index in matches if match):
            if role in taken or (spelled[index] == "answer" and SIGNS_OF_A_RUN & set(spelled)):
                continue
            found[index] = role
            if table is _UNSURE or role not in _REPEATABLE:
                taken |= _ANSWERS if table is _UNSURE and role in _ANSWERS else {role}
    return tuple(
        VARIABLE if name.lower().startswith("vars.") else role for name, role in zip(names, found, strict=True)
    )


def _look_up(name: str, table: dict[str, tuple[str, int]]) -> tuple[str, int] | None:
    numbered = table.get(name.rstrip("0123456789")) if table is _SURE else None
    return table.get(name) or (numbered if numbered and numbered[0] in _REPEATABLE else None)


def refusal_of(name: str) -> str:
    """Why a column with no role may not be passed over: it looks like a check, which would be lost. Else blank."""
    spelled = plain(name)
    words = " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200]).casefold()))
    checks = {alias: role for alias, (role, _) in _SURE.items() if role in CHECKS | {EXPECTED, ACCEPTED}}
    or_ignore = "To have it ignored, start its name with “note”."
    if role := checks.get(spelled):
        return f"another column already gives {role}. Join the two. {or_ignore}"
    if _SAYS_OTHER.search(words) or spelled in _UNSURE:
        return ""
    # Short names are too easily near another word: “idea”, “factor”.
    near = difflib.get_close_matches(spelled, [alias for alias in checks if len(alias) > 6], n=1, cutoff=0.85)
    if not near and not _SAYS_CHECK.search(words):
        return ""
    meant = checks[near[0]] if near else "expected_facts, forbidden_facts, required_warnings or reference_answer"
    return f"this looks like a check, but no check has that name. Rename it, for example to {meant}. {or_ignore}"


def no_query_column(names: list[str] | tuple[str, ...]) -> str:
    if "turns" in names:
        return "It holds simulated conversations, which have no single question to ask."
    return "Name the column of questions “query” or “question”."
