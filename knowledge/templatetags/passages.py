"""The template tag that shows a chunk's text, with its Markdown tables as tables."""

from typing import Any

from django import template

from facts.statements import cell_spans, tables

register = template.Library()


@register.inclusion_tag("knowledge/passage.html")
def passage(text: str) -> dict[str, Any]:
    """Each part is some prose, and the rows of the table that follows it."""
    parts, done = [], 0
    for (start, end), rows in tables(text):
        cells = [[text[slice(*span)].strip().replace("\\|", "|") for span in cell_spans(text, row)] for row in rows]
        parts.append((text[done:start].strip(), cells))
        done = end
    return {"parts": [*parts, (text[done:].strip(), [])]}
