"""Cuts a chunk into the texts that are embedded for it."""

import re

# A small model reads only the start of a long text, and blurs what it reads.
PIECE_CHARS = 500
_BREAK = re.compile(r"(?<=[.!?。])\s+|\n+")


def pieces(title: str, text: str) -> list[str]:
    """Runs of whole sentences, each under the chunk's heading."""
    runs = [""]
    for sentence in _BREAK.split(text):
        for start in range(0, len(sentence), 2 * PIECE_CHARS):
            part = sentence[start : start + 2 * PIECE_CHARS]
            if runs[-1] and len(runs[-1]) + len(part) > PIECE_CHARS:
                runs.append("")
            runs[-1] += f" {part}"
    return [f"{title}\n{run.strip()}".strip() for run in runs]
