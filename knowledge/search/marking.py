"""Finds the words of a chunk that a search matched, for a page to mark."""

import re
from collections.abc import Iterable

from facts.languages import guess_language
from knowledge.search.words import code_key, keys, words


def marked(text: str, matched: Iterable[str]) -> list[tuple[str, bool]]:
    """The text in runs, each with whether it is a form of one of the `matched` words."""
    language = guess_language(text)
    wanted = {key for word in matched for key in (code_key(word), *keys(word, language)[:1])}
    return [
        (run, any(key in wanted for word in words(run) for key in keys(word, language)))
        for run in re.split(r"(\w+(?:[-./]\w+)*)", text)
    ]
