"""Blank out a model's reasoning, which is no part of its answer."""

import re

_NAME = r"(?:\w{1,20}:)?(?:think|thinking|thoughts?|reasoning|reflection|analysis|scratch_?pad|inner_monologue)"
_PROSE_NAME = r"(?:think|thinking|thought|reasoning)"  # [Analysis] may head a part of the answer
# An end closes only a start of its own family, since reasoning may quote other markup.
_MARKER = re.compile(
    rf"(?P<start_tag>(?:<|&lt;|◁)\|?{_NAME}(?:\s[^<>]{{0,300}}(?<!/))?\|?(?:>|&gt;|▷)|\[{_PROSE_NAME}\](?![(:])"
    rf"|<\|(?:begin|start)_(?:of_)?{_NAME}\|>|<\|channel>thought)"
    rf"|(?P<end_tag>(?:<|&lt;|◁)\|?/{_NAME}\s?\|?(?:>|&gt;|▷)|\[/{_PROSE_NAME}\]|<\|end_(?:of_)?{_NAME}\|>|<channel\|>)"
    r"|(?P<start_details><details\s[^<>]{0,300}?\b(?:type|class)=[\"']?(?:reasoning|think|thought|tool_calls)[^<>]*+>"
    rf"|<details(?:\s[^<>]{{0,300}})?>\s{{0,20}}<summary>\W{{0,20}}{_PROSE_NAME}\b)"
    r"|(?P<end_details></details>)"
    # gpt-oss. A server that drops the special tokens leaves "analysis...assistantfinal".
    r"|(?P<start_channel>(?:<\|start\|>assistant)?<\|channel\|> ?(?:analysis|commentary)|\A(?-i:analysis(?=[A-Z])))"
    r"|(?P<end_channel>(?:<\|start\|>assistant)?<\|channel\|> ?final|(?-i:assistantfinal))"
    rf"|(?P<start_fence>```{_PROSE_NAME}\b)|(?P<end_fence>```)",
    re.I,
)
_MAY_HOLD_ONE = re.compile(r"[<◁]|&lt;|\[/?(?i:th|reas)|```|\Aanalysis|assistantfinal")
_SPECIAL_TOKEN = re.compile(r"<\|\w{1,30}\|>")


def without_reasoning(text: str) -> str:
    """A block may lack its end (the answer was cut off) or its start (the prompt held it). Offsets are kept."""
    if not _MAY_HOLD_ONE.search(text):
        return text
    parts: list[str] = []
    done, inside = 0, ""
    for marker in _MARKER.finditer(text):
        role, family = str(marker.lastgroup).split("_")
        if role == "start" and not inside:
            parts.append(text[done : marker.start()])
            done, inside = marker.start(), family
        elif role == "end" and (family == inside or (not inside and family in ("tag", "channel"))):
            parts.append(" " * (marker.end() - done))
            done, inside = marker.end(), ""
    parts.append(" " * (len(text) - done) if inside else text[done:])
    return _SPECIAL_TOKEN.sub(lambda token: " " * len(token[0]), "".join(parts))
