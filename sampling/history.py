"""The earlier turns that come with a rating or a live turn: read from a chat's log, and masked."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from evals.domain.spec import MAX_QUERY_CHARS, MAX_TURNS, History, normalise
from evals.queries.formats.history import ROLES
from sampling.masking import Mask


def spoken_turns(sent: Any) -> Any:
    """A chat's log as it comes: without its tool calls and images, and cut to the latest turns."""
    if not isinstance(sent, list):
        return sent
    turns = []
    for turn in sent:
        if isinstance(turn, dict) and isinstance(role := turn.get("role"), str) and "content" in turn:
            said = turn["content"]
            if isinstance(said, list):
                said = "\n".join(str(part.get("text") or "") for part in said if isinstance(part, dict))
            if role.lower() in ROLES and (text := str(said or "").strip()):
                turns.append({"role": ROLES[role.lower()], "content": text[:MAX_QUERY_CHARS]})
        elif not (isinstance(turn, dict) and turn.get("tool_calls")):
            turns.append(turn)
    return turns[-MAX_TURNS:]


ChatLog = Annotated[History, BeforeValidator(spoken_turns)]


def before(query: str, answer: str, log: History) -> list[Any]:
    """The history as JSON."""
    return without_query(query, answer, [turn if isinstance(turn, str) else turn.model_dump() for turn in log])


def without_query(query: str, answer: str, turns: list[Any]) -> list[Any]:
    """A chat's log often ends with the query and its answer, which are no part of its history."""
    said = [normalise(turn if isinstance(turn, str) else turn["content"]) for turn in turns[-2:]]
    for end in ([normalise(query), normalise(answer)], [normalise(query)]) if turns else ():
        if said[-len(end) :] == end:
            return turns[: -len(end)]
    return turns


def mask_history(history: list[Any], mask: Mask) -> list[Any]:
    return [
        _masked(turn, mask) if isinstance(turn, str) else turn | {"content": _masked(turn["content"], mask)}
        for turn in history
    ]


def _masked(text: str, mask: Mask) -> str:
    """A mask may be longer than what it hides."""
    return mask(text[: 2 * MAX_QUERY_CHARS])[:MAX_QUERY_CHARS]
