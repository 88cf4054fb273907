"""Reads the sources that come with an answer, in the shapes that assistants give them."""

from collections.abc import Callable
from typing import Any

from evals.domain.replies import Source

MAX_SOURCES = 100
MAX_TEXT = 20_000
MAX_NAME = 1000

# The names that assistants give a source's fields. Keys are compared in lower case and without underscores.
_CHUNK = ("chunkid", "segmentid", "id")
_DOCUMENT = ("documentid", "docid", "fileid", "sourceid")
_TITLE = ("title", "documenttitle", "documentname", "name", "filename", "source", "document", "filepath", "url")
_PAGE = ("page", "pagenumber", "pagelabel")
_TEXT = ("text", "content", "pagecontent", "chunk")
_SNIPPET = ("snippet", "excerpt", "blurb", "preview")


def read_sources(found: Any, clean: Callable[[str], str]) -> tuple[Source, ...]:
    if not found:
        return ()
    items = found[:MAX_SOURCES] if isinstance(found, list) else [found]
    sources = (
        _source_from_object(item, clean) if isinstance(item, dict) else _source_from_text(item, clean) for item in items
    )
    return tuple(source for source in sources if source.name or source.text)


def read_passages(found: Any, clean: Callable[[str], str]) -> tuple[Source, ...]:
    """For a field such as `context`, in which even a short string is a passage and not only a name."""
    items = found if isinstance(found, list) else [found]
    return read_sources([{"title": item, "text": item} if isinstance(item, str) else item for item in items], clean)


def _source_from_text(item: Any, clean: Callable[[str], str]) -> Source:
    text = clean(str(item).strip()) if type(item) in (str, int) else ""
    # A long string is a passage more than a name.
    return Source(title=text[:MAX_NAME], text=text[:MAX_TEXT] if len(text) > 200 else "", is_snippet=_is_cut(text))


def _source_from_object(item: dict[str, Any], clean: Callable[[str], str]) -> Source:
    if isinstance(item.get("metadata"), dict):
        item = item["metadata"] | item
    fields = {key.lower().replace("_", ""): value for key, value in item.items() if type(value) in (str, int, float)}

    def first(keys: tuple[str, ...]) -> str:
        for key in keys:
            if key in fields and (text := str(fields[key]).strip()):
                return clean(text)
        return ""

    page, text = first(_PAGE).removesuffix(".0"), first(_TEXT + _SNIPPET)
    return Source(
        chunk_id=first(_CHUNK)[:MAX_NAME],
        document_id=first(_DOCUMENT)[:MAX_NAME],
        title=first(_TITLE)[:MAX_NAME],
        page=int(page) if page.isdecimal() and len(page) < 10 else None,
        text=text[:MAX_TEXT],
        is_snippet=bool(text) and (_is_cut(text) or not first(_TEXT)),
    )


def _is_cut(text: str) -> bool:
    return len(text) > MAX_TEXT or text.endswith(("...", "…"))
