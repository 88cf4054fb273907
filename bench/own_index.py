"""An assistant with an index of its own: BM25, then a quote. It shares no code with the product's search."""

import math
import re
from collections import Counter

from bench.planting import Section

DECLINED = "The manual doesn't say."
TOP_K = 3
_SMALL = re.compile(r"a|about|and|do|does|for|how|i|in|is|it|know|me|mean|now|of|should|tell|the|to|what|which")


def _words(text: str) -> list[str]:
    return [word.removesuffix("s") for word in re.findall(r"\w+", text.lower()) if not _SMALL.fullmatch(word)]


class OwnIndex:
    def __init__(self, sections: list[Section]) -> None:
        self.counts = {section: Counter(_words(f"{section.title} {section.text}")) for section in sections}
        self.holders = Counter(word for counts in self.counts.values() for word in counts)
        self.length = sum(counts.total() for counts in self.counts.values()) / len(self.counts)

    def ask(self, query: str) -> tuple[str, list[Section]]:
        """The best section's text. Of a table it keeps the header, and the rows that share most with the query."""
        asked = set(_words(query))
        found = sorted(self.counts, key=lambda section: -self._score(asked, section))[:TOP_K]
        if asked.isdisjoint(self.counts[found[0]]):
            return DECLINED, found
        lines = found[0].text.splitlines()
        rows = {
            at: len(asked & set(_words(line)))
            for at, line in enumerate(lines)
            if line.startswith("|") and "---" not in "".join(lines[at : at + 2])
        }
        most = max(rows.values(), default=0)
        return "\n".join(line for at, line in enumerate(lines) if rows.get(at, most) == most), found

    def _score(self, asked: set[str], section: Section) -> float:
        counts = self.counts[section]
        damping = 1.2 * (0.25 + 0.75 * counts.total() / self.length)
        return sum(
            math.log1p(len(self.counts) / self.holders[word]) * counts[word] / (counts[word] + damping)
            for word in sorted(asked & counts.keys())
        )
