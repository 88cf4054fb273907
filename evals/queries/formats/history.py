"""Reads and writes a follow-up's history, as people type it and as chat libraries save it."""

import re
from typing import Any

ROLES = {
    **dict.fromkeys(("user", "human", "technician", "tech", "customer", "q", "question"), "user"),
    **dict.fromkeys(("assistant", "ai", "bot", "chatbot", "agent", "model", "gpt", "a", "answer"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
}
# In a typed line, “Model:” is more likely the machine's.
_TYPED_ROLES = "|".join(role for role in ROLES if role != "model")
_SPEAKER = re.compile(
    rf"^[ \t]*(?:[-*•] |\d{{1,2}}[.)] )?\**({_TYPED_ROLES}) ?\d{{0,2}}\** ?[:：]\**", re.IGNORECASE | re.MULTILINE
)
_SPEAKER_IN_A_LINE = re.compile(r"\s(?:User|Assistant): ")
_BULLET = re.compile(r"(?:[-*•]|\d{1,2}[.)])\s+(?=\S)")
_HOW = "Write each turn as {role: user, content: …}, or give only the earlier questions, as texts."


def from_text(text: str) -> list[Any]:
    """Lines that start with “User:” and “Assistant:” are messages. Other lines are questions to ask live."""
    before, *parts = _SPEAKER.split(text)
    if parts and before.strip():
        raise ValueError("its first line names no speaker, and a later one does. Start it with “User:”.")
    if parts:
        turns = [
            {"role": ROLES[who.lower()], "content": said.strip()}
            for who, said in zip(parts[::2], parts[1::2], strict=True)
        ]
        if any(_SPEAKER_IN_A_LINE.search(turn["content"]) for turn in turns):
            raise ValueError("has two speakers on one line. Start a new line for each, or write a JSON list.")
        return live_if_unanswered(turns)
    lines = [line.strip() for line in re.split(r"[\r\n]", text) if line.strip()]
    return [_BULLET.sub("", line, count=1) for line in lines] if all(map(_BULLET.match, lines)) else lines


def from_items(items: list[Any]) -> list[Any]:
    return [turn for number, item in enumerate(items, 1) for turn in _turns(item, number)]


def live_if_unanswered(turns: list[dict[str, str]]) -> list[Any]:
    """With only the user's side written down, the assistant has to give its own."""
    return [turn["content"] for turn in turns] if all(turn["role"] == "user" for turn in turns) else turns


def as_lines(history: list[Any]) -> list[str]:
    return [turn if isinstance(turn, str) else f"{turn['role'].capitalize()}: {turn['content']}" for turn in history]


def _turns(item: Any, number: int) -> list[Any]:
    if isinstance(item, str):
        return [str(item)]
    if isinstance(item, list | tuple) and len(item) == 2 and all(isinstance(text, str) for text in item):
        # LangChain has (role, text), and Gradio (question, answer).
        pairs = [item] if item[0].lower() in ROLES else zip(("user", "assistant"), item, strict=True)
    elif isinstance(item, dict) and "content" in item:
        pairs = [(item.get("role") or item.get("type"), item["content"])]
    elif isinstance(item, dict) and item and all(str(key).lower() in ROLES for key in item):
        pairs = list(item.items())
    else:
        raise ValueError(f"turn {number} is neither a text nor a message. {_HOW}")
    turns = []
    for who, said in pairs:
        if str(who).lower() not in ROLES:
            raise ValueError(f"the role of turn {number} must be user, assistant or system. {_HOW}")
        if not (isinstance(said, str) and said.strip()):
            raise ValueError(f"turn {number} has no text. Give it one, or remove it.")
        turns.append({"role": ROLES[str(who).lower()], "content": str(said)})
    return turns
