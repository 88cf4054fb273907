"""Finds symptoms and their causes in troubleshooting tables, as chunks hold them."""

import re
from collections.abc import Iterator

from knowledge.diagnostics.chains import Suspect
from knowledge.diagnostics.wording import english_terms, plain_words

_TABLE = re.compile(r"^(\|.*)\n\|[-:| ]+\n((?:\|.*(?:\n|$))+)", re.MULTILINE)
_BAR = re.compile(r"(?<!\\)\|")
_LINK = re.compile(r"\[([^\[\]]*)\]\([^()]*\)")
_ITEM = re.compile(r"(?:^|\s)(?:\d{1,2}[.)]|•)\s")
_DITTO = re.compile(r'["〃″”]?|ditto|same|as above', re.IGNORECASE)
# The first kind that a heading has a word of wins: “Cause of the problem” is a cause.
_HEADINGS = {
    "cause": english_terms("cause reason diagnosis ursache ursachen causa causas oorzaak"),
    "repair": english_terms(
        "remedy solution action fix repair correction resolution countermeasure "
        "abhilfe lösung remède solución oplossing"
    ),
    "check": english_terms("check test inspection question verify prüfung contrôle comprobación"),
    "symptom": english_terms("symptom complaint observation symptôme síntoma"),
    "problem": english_terms(
        "problem trouble fault issue condition malfunction failure störung fehler problème panne problema probleem"
    ),
}


def rows_in(text: str, *, symptom_above: str = "") -> Iterator[tuple[str, Suspect]]:
    """A row with no symptom goes with the one above it, which may stand in the chunk before."""
    symptom = symptom_above
    for table in _TABLE.finditer(text):
        columns = _columns(_cells(table[1]))
        if not {"symptom", "cause"} <= columns.keys():
            continue
        for line in table[2].splitlines():
            cells = _cells(line)
            row = {kind: cells[place] for kind, place in columns.items() if place < len(cells)}
            symptom = symptom if _DITTO.fullmatch(row.get("symptom", "")) else row["symptom"]
            # A cell that spans the row is a subheading.
            if symptom and plain_words(row.get("cause", "")) and row["cause"] != symptom:
                yield from ((symptom, suspect) for suspect in _suspects(row))


def _cells(line: str) -> list[str]:
    cells = _BAR.split(line.strip().removeprefix("|"))
    return [_LINK.sub(r"\1", cell).replace("\\|", "|").replace("**", "").strip() for cell in cells]


def _columns(header: list[str]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for place, cell in enumerate(header):
        terms = english_terms(cell)
        kind = next((kind for kind, known in _HEADINGS.items() if terms & known), None)
        if kind or "what to do" in cell.lower():
            columns.setdefault(kind or "repair", place)
    # Beside a symptom, “Problem” heads the causes; otherwise the symptoms.
    if "problem" in columns:
        columns.setdefault("cause" if "symptom" in columns else "symptom", columns["problem"])
    return columns


def _suspects(row: dict[str, str]) -> list[Suspect]:
    """A cell may list several causes. Another cell's list of the same length goes with them item by item."""
    causes = _items(row["cause"])

    def beside(kind: str) -> list[str]:
        cell = row.get(kind, "") if plain_words(row.get(kind, "")) else ""
        return items if len(items := _items(cell)) == len(causes) else [cell] * len(causes)

    return [Suspect(*parts) for parts in zip(causes, beside("check"), beside("repair"), strict=True)]


def _items(cell: str) -> list[str]:
    return [item.strip() for item in _ITEM.split(cell) if item.strip()] if _ITEM.match(cell) else [cell]
