"""Makes one turn of each trace, whose spans may come in several requests, in any order and more than once.

Each span offers parts of the turn, each with a rank, and the part with the highest rank is kept. So the order of
arrival doesn't matter. The question comes from the span that started first and the answer from the one that ended
last, which is the outermost span where that says anything.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from evals.domain.spec import MAX_ITEMS, MAX_QUERY_CHARS, MAX_TURNS, digest
from evals.targets.sources import MAX_SOURCES
from sampling.history import mask_history, without_query
from sampling.masking import Mask
from sampling.models import OpenTrace, Turn
from sampling.part_numbers import mask_for
from sampling.traffic.conventions import Reading, read_span
from sampling.traffic.otlp import Span
from sampling.traffic.turns import MAX_ANSWER_CHARS, mask_sources, mask_tags, pseudonym
from tenants.models import Namespace

# After this, a span changes nothing.
OPEN_FOR = timedelta(hours=1)
# How long screening waits for more spans. The root ends last, but it may be in a service that exports elsewhere.
WAIT_AFTER_ROOT, WAIT_FOR_ROOT = timedelta(seconds=10), timedelta(minutes=2)
MAX_RETRIEVALS = 10
CONTENT = ["query", "answer", "sources", "history", "tags", "session", "person", "at"]

NO_CONTENT = (
    "Calls of a model came without their messages, so they make no turn. "
    "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only, or stop hiding inputs."
)
NO_ID = "Each span needs a trace id of 16 bytes and a span id of 8."


class Part(NamedTuple):
    rank: list[Any]
    value: Any


class Receipt(NamedTuple):
    rejected: int
    warning: str


Parts = dict[str, Part]


def store_spans(*, namespace: Namespace, spans: Sequence[Span]) -> Receipt:
    readings = [(span, read_span(span)) for span in spans if span.trace_id]
    offered: dict[str, Parts] = defaultdict(dict)
    for span, reading in readings:
        for name, part in _parts_of(span, reading):
            _keep_best(offered[span.trace_id], name, part)
    roots = {span.trace_id for span in spans if span.is_root}
    mask = mask_for(namespace)
    _merge(namespace, {trace_id: _masked(namespace, parts, mask) for trace_id, parts in offered.items()}, roots)
    if rejected := len(spans) - len(readings):
        return Receipt(rejected, NO_ID)
    return Receipt(0, NO_CONTENT if any(reading.lacks_content for _, reading in readings) else "")


def _parts_of(span: Span, reading: Reading) -> Iterator[tuple[str, Part]]:
    # Some clocks count only milliseconds, so spans tie. The longer one is then the outer one.
    first = [-span.start_ns, span.is_root, span.end_ns, span.span_id]
    last = [span.end_ns, span.is_root, -span.start_ns, span.span_id]
    for name in ("query", "history", "tags", "session", "user"):
        if value := getattr(reading, name):
            yield name, Part(first, value)
    if reading.answer or reading.failed:
        yield "answer", Part(last, "" if reading.failed else reading.answer)
    if reading.sources:
        yield "reranked" if reading.is_reranked else f"retrieved {span.span_id}", Part(last, reading.sources)


def _keep_best(parts: Parts, name: str, part: Part) -> None:
    if name not in parts or part.rank > parts[name].rank:
        parts[name] = part
        if len(retrievals := _retrievals(parts)) > MAX_RETRIEVALS:
            del parts[retrievals[0]]


def _retrievals(parts: Parts) -> list[str]:
    return sorted((name for name in parts if name.startswith("retrieved ")), key=lambda name: parts[name].rank)


def _masked(namespace: Namespace, parts: Parts, mask: Mask) -> Parts:
    """Too long a text is cut, not refused: an exporter would drop its whole batch."""
    masks: dict[str, Callable[[Any], Any]] = {
        "query": lambda text: mask(text[: 2 * MAX_QUERY_CHARS])[:MAX_QUERY_CHARS],
        "answer": lambda text: mask(text[: 2 * MAX_ANSWER_CHARS])[:MAX_ANSWER_CHARS],
        "history": lambda messages: mask_history(messages[-MAX_TURNS:], mask),
        "tags": lambda tags: mask_tags(tags[:MAX_ITEMS], mask),
        "session": lambda name: pseudonym(namespace, name),
        "user": lambda name: pseudonym(namespace, name),
    }
    return {
        name: Part(rank, masks.get(name, partial(mask_sources, mask=mask))(value))
        for name, (rank, value) in parts.items()
    }


def _merge(namespace: Namespace, offered: dict[str, Parts], roots: set[str]) -> None:
    trace_ids = {digest(trace_id): trace_id for trace_id in offered}
    is_open = Exists(OpenTrace.objects.filter(key=OuterRef("key")))
    closed = Turn.objects.filter(~is_open, key__in=trace_ids).values_list("key", flat=True)
    keys, now = sorted(trace_ids.keys() - set(closed)), timezone.now()
    with transaction.atomic():
        # This locks each trace's row, new or not, in the order of the keys. Another worker with the same trace waits.
        _upsert(OpenTrace, [OpenTrace(namespace=namespace, key=key) for key in keys], ["key"])
        changed, turns, failed = [], [], []
        for trace in OpenTrace.objects.filter(key__in=keys):
            trace_id = trace_ids[trace.key]
            stored = {name: Part(*part) for name, part in trace.parts.items()}
            parts = dict(stored)
            for name, part in offered[trace_id].items():
                _keep_best(parts, name, part)
            if parts == stored:
                continue
            changed.append(OpenTrace(namespace=namespace, key=trace.key, parts=parts))
            before, after = _content(stored, now), _content(parts, now)
            if after and after != before:
                due_at = now + (WAIT_AFTER_ROOT if trace_id in roots else WAIT_FOR_ROOT)
                when = {"received_at": now, "due_at": due_at}
                turns.append(Turn(namespace=namespace, key=trace.key, external_id=trace_id, **after, **when))
            elif before and not after:
                failed.append(trace.key)
        _upsert(OpenTrace, changed, ["parts"])
        # A turn keeps its first `received_at`, by which it is counted and expires.
        _upsert(Turn, turns, [*CONTENT, "due_at", "screened_at"])
        if failed:
            Turn.objects.filter(key__in=failed).delete()


def _upsert(model: Any, rows: list[Any], fields: list[str]) -> None:
    options = {"unique_fields": ["namespace", "key"], "update_fields": fields}
    model.objects.bulk_create(rows, batch_size=500, update_conflicts=True, **options)


def _content(parts: Parts, now: datetime) -> dict[str, Any] | None:
    """The fields of the turn, or None while it lacks a question or an answer."""
    values = {name: part.value for name, part in parts.items()}
    if not values.get("query") or not values.get("answer"):
        return None
    retrieved = [source for name in _retrievals(parts) for source in values[name]]
    # A reranker may report a passage without its title and page.
    by_text = {source["text"]: source for source in retrieved if source.get("text")}
    sources = [by_text.get(source.get("text"), {}) | source for source in values.get("reranked", [])] or retrieved
    started_ns = -parts["query"].rank[0]
    return {
        "query": values["query"],
        "answer": values["answer"],
        # Nested retrievers each report the same passages.
        "sources": list({digest(source): source for source in sources}.values())[:MAX_SOURCES],
        "history": without_query(values["query"], values["answer"], values.get("history", [])),
        "tags": values.get("tags", []),
        "session": values.get("session", ""),
        "person": values.get("user", ""),
        "at": min(datetime.fromtimestamp(started_ns / 1e9, UTC), now) if started_ns else now,
    }
