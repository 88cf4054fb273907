"""Turns DeepEval's conversational goldens into follow-ups: the last user turn is the query, after its history."""

from functools import lru_cache
from typing import Any

from evals.queries.formats import columns, history
from evals.queries.formats.base import BadValue, Cell, Notes, RawRow
from evals.queries.formats.values import parse_literal, shaped

_OUTCOME = ("expected_outcome", "expectedOutcome")


@lru_cache(maxsize=256)
def is_conversation(names: tuple[str, ...]) -> bool:
    return "turns" in names and "query" not in columns.roles(names)


def translate(record: RawRow, notes: Notes) -> RawRow:
    fields = dict(zip(record.names, record.values, strict=False))
    try:
        turns = shaped(fields.pop("turns", None) or [], "history")
    except ValueError as error:
        raise BadValue("turns", str(error)) from error
    turns = [{"role": "user", "content": turn} if isinstance(turn, str) else turn for turn in turns]
    last = max((at for at, turn in enumerate(turns) if turn["role"] == "user"), default=None)
    if last is None:
        raise BadValue(
            "turns", "simulated conversations have no question to ask. Write the user's turns, or remove the row."
        )
    if turns[last + 1 :]:
        notes.add("Left out the assistant's last turn, since it is the one that gets asked for", record.place)
    # DeepEval's scenario is a brief for a simulated user, and has nothing to do with ours.
    if fields.pop("scenario", None):
        notes.add("Ignored “scenario”, since no user is simulated")
    criteria = [fields.pop(name, None) for name in (*_OUTCOME, "rubric")] + _expectations(
        fields.pop("expectations", None)
    )
    if rubric := [one for one in criteria if one]:
        fields["rubric"] = rubric
    fields |= {"query": turns[last]["content"], "history": history.live_if_unanswered(turns[:last])}
    return RawRow.of(record.place, fields)


def _expectations(value: Any) -> list[str]:
    if not value:
        return []
    given = parse_literal(value) if isinstance(value, Cell) else value
    lists = [given.get("must"), given.get("must_not") or given.get("mustNot")] if isinstance(given, dict) else [value]
    if len(lists) != 2 or not all(isinstance(one or [], list) for one in lists):
        raise BadValue("expectations", "must hold the lists “must” and “must_not”. Correct it.")
    return [f"{word}: {text}" for word, one in zip(("Must", "Must not"), lists, strict=True) for text in one or []]
