"""The names that people and other tools give to a query's fields."""

import difflib
import re
from functools import lru_cache

from evals.domain.spec import CHECKS, OWN_CHECKS, QuerySpec

NO_QUERY_COLUMN = "Name the column of questions “query” or “question”."

# What an export adds to each query, so that an import knows which state of it the file started from.
REVISION = "revision"
EXPORTED = (*QuerySpec.model_fields, REVISION)

# Column roles that are not fields. An expected text becomes facts if it is short, else a reference answer.
EXPECTED = "expected"
ACCEPTED = "accepted"
VARIABLE = "variable"

ALIASES = {
    "id": "query_id question_id test_id case_id test_case_id",
    "query": "question queries questions user_input input user_query user_question query_text question_text "
    "test_question test_query prompt frage pregunta domanda pergunta vraag",
    "history": "chat_history conversation_history message_history earlier_turns previous_turns prior_turns "
    "previous_messages earlier_question earlier_questions previous_question previous_questions",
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
    "must_match": "regex regexes expected_pattern expected_regex",
    "must_not_match": "not_regex forbidden_pattern forbidden_patterns forbidden_regex",
    "reply_conditions": "reply_condition jmespath",
    "python_checks": "python_check custom_checks custom_check",
    EXPECTED: "expected expected_answer expected_output expected_response expected_result ground_truth "
    "ground_truth_answer correct_answer gold_answer golden_answer right_answer true_answer ideal ideal_answer "
    "ideal_response",
    ACCEPTED: "ground_truths accepted_answers acceptable_answers gold_answers",
}
# These often mean something else, so they count only if no column in ALIASES has their role.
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
# A heading with one of these words is not a check: it is another tool's data, or the team's notes.
_SAYS_OTHER = re.compile(
    r"^(?:notes?|comments?|metadata)\b|\b(?:contexts?|tools?|scores?|count|by|date|notes?|comments?)\b"
    r"|^(?:confidence|latency(?: ms)?)$"
)
_REPEATABLE = {"expected_facts", "forbidden_facts", "required_warnings", "expected_sources", "tags", EXPECTED}
_REPEATABLE |= {"history", *OWN_CHECKS}
_ANSWERS = {"expected_facts", "reference_answer", EXPECTED, ACCEPTED}


def plain(name: str) -> str:
    """One spelling for `Expected Facts`, `expectedFacts`, `Expected fact(s)` and `Fact #2`."""
    return re.sub(r"[\W_]+", "", name[:200].casefold())


def _ranked(aliases: dict[str, str]) -> dict[str, tuple[str, int]]:
    return {plain(name): (role, rank) for role, names in aliases.items() for rank, name in enumerate(names.split(), 1)}


_BY_ALIAS = _ranked(ALIASES) | {plain(name): (name, 0) for name in EXPORTED}

_BY_LAST_RESORT = _ranked(LAST_RESORTS)


@lru_cache(maxsize=256)
def roles(names: tuple[str, ...]) -> tuple[str | None, ...]:
    """What each column is for, or None if nothing."""
    found: list[str | None] = [None] * len(names)
    spelled = [plain(name) for name in names]
    for table in (_BY_ALIAS, _BY_LAST_RESORT):
        taken = set(found)
        if table is _BY_LAST_RESORT and taken & _ANSWERS:
            taken |= _ANSWERS
        matches = [(_look_up(name, table), index) for index, name in enumerate(spelled) if not found[index]]
        for (role, _), index in sorted((match, index) for match, index in matches if match):
            if role in taken or (spelled[index] == "answer" and SIGNS_OF_A_RUN & set(spelled)):
                continue
            found[index] = role
            if table is _BY_LAST_RESORT or role not in _REPEATABLE:
                taken |= _ANSWERS if table is _BY_LAST_RESORT and role in _ANSWERS else {role}
    return tuple(
        VARIABLE if name.lower().startswith("vars.") else role for name, role in zip(names, found, strict=True)
    )


def is_answers_by_id(names: tuple[str, ...]) -> bool:
    """Recorded answers may name their queries by id alone."""
    endings = ("answer", "response", "output", "completion", "prediction", "reply")
    return "id" in roles(names) and any(plain(name).endswith(endings) for name in names)


def _look_up(name: str, table: dict[str, tuple[str, int]]) -> tuple[str, int] | None:
    numbered = table.get(name.rstrip("0123456789")) if table is _BY_ALIAS else None
    return table.get(name) or (numbered if numbered and numbered[0] in _REPEATABLE else None)


def refusal_of(name: str) -> str:
    """An error message if an unknown column looks like a check, which ignoring it would lose. Else blank."""
    spelled = plain(name)
    words = " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200]).casefold()))
    checks = {alias: role for alias, (role, _) in _BY_ALIAS.items() if role in CHECKS | {EXPECTED, ACCEPTED}}
    or_ignore = "To have it ignored, start its name with “note”."
    if role := checks.get(spelled):
        return f"another column already gives {role}. Join the two. {or_ignore}"
    if _SAYS_OTHER.search(words) or spelled in _BY_LAST_RESORT:
        return ""
    if difflib.get_close_matches(spelled, ["history", "chathistory"], n=1, cutoff=0.85):
        return f"this looks like a follow-up's history, which must not be lost. Rename it to history. {or_ignore}"
    # Short names are too easily near another word: “idea”, “factor”.
    near = difflib.get_close_matches(spelled, [alias for alias in checks if len(alias) > 6], n=1, cutoff=0.85)
    if not near and not _SAYS_CHECK.search(words):
        return ""
    meant = checks[near[0]] if near else "expected_facts, forbidden_facts, required_warnings or reference_answer"
    return f"this looks like a check, but no check has that name. Rename it, for example to {meant}. {or_ignore}"
