"""OTLP over HTTP: reads a request's spans from protobuf or JSON, and writes replies in the same encoding."""

import base64
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2

from core.errors import Refused
from core.text import one_line, storable

PROTOBUF, JSON = "application/x-protobuf", "application/json"
# Counts spans, events, attributes and their items. A few kB of gzip can hold millions of empty ones.
MAX_VALUES = 300_000
MAX_SPANS = 10_000

_SMALLER = "Send smaller batches, such as with OTEL_BSP_MAX_EXPORT_BATCH_SIZE=64."


@dataclass(frozen=True, slots=True)
class Span:
    # In hex. Blank if the sender's is not valid.
    trace_id: str
    span_id: str
    is_root: bool = False
    start_ns: int = 0
    end_ns: int = 0
    failed: bool = False
    attributes: dict[str, Any] = field(default_factory=dict)
    # Each event's name and attributes.
    events: tuple[tuple[str, dict[str, Any]], ...] = ()


def read_spans(body: bytes, media_type: str) -> list[Span]:
    try:
        request = _from_json(body) if media_type == JSON else ExportTraceServiceRequest.FromString(body)
    except (DecodeError, json_format.ParseError, ValueError, TypeError, RecursionError) as error:
        why = one_line(storable(str(error)))
        raise Refused(f"The body is not an OTLP trace request in {media_type}: {why}") from None
    return _Reader().spans(request)


def accepted(media_type: str, *, rejected: int = 0, warning: str = "") -> bytes:
    reply = ExportTraceServiceResponse()
    if warning:
        reply.partial_success.rejected_spans, reply.partial_success.error_message = rejected, warning
    return reply.SerializeToString() if media_type == PROTOBUF else json_format.MessageToJson(reply).encode()


def refusal(message: str) -> bytes:
    return bytes(Status(message=message).SerializeToString())


def _from_json(body: bytes) -> ExportTraceServiceRequest:
    if body.count(b"{") > MAX_VALUES:
        raise Refused(f"The request has more than {MAX_VALUES:,} values. {_SMALLER}")
    sent = json.loads(body, object_hook=_with_base64_ids)
    if not isinstance(sent, dict) or (sent and not sent.keys() & {"resourceSpans", "resource_spans"}):
        raise ValueError("it must be an object with resourceSpans")
    return json_format.ParseDict(sent, ExportTraceServiceRequest(), ignore_unknown_fields=True)


def _with_base64_ids(fields: dict[str, Any]) -> dict[str, Any]:
    """OTLP writes ids in hex, where protobuf's own JSON has base64. Those are of other lengths, so both are read."""
    for name in fields.keys() & {"traceId", "spanId", "parentSpanId", "trace_id", "span_id", "parent_span_id"}:
        if isinstance(fields[name], str) and len(fields[name]) in (16, 32):
            fields[name] = base64.b64encode(bytes.fromhex(fields[name])).decode()
    return fields


class _Reader:
    """Turns protobuf messages into plain values, within the limits."""

    def __init__(self) -> None:
        self._values = 0

    def spans(self, request: ExportTraceServiceRequest) -> list[Span]:
        scopes = (scope for one in self._each(request.resource_spans) for scope in self._each(one.scope_spans))
        sent = [span for scope in scopes for span in self._each(scope.spans)]
        if len(sent) > MAX_SPANS:
            raise Refused(f"The request has more than {MAX_SPANS:,} spans. {_SMALLER}")
        return [self._span(span) for span in sent]

    def _span(self, span: trace_pb2.Span) -> Span:
        is_valid = len(span.trace_id) == 16 and any(span.trace_id) and len(span.span_id) == 8
        return Span(
            trace_id=span.trace_id.hex() if is_valid else "",
            span_id=span.span_id[:8].hex(),
            is_root=not any(span.parent_span_id),
            start_ns=span.start_time_unix_nano,
            end_ns=span.end_time_unix_nano,
            failed=span.status.code == trace_pb2.Status.STATUS_CODE_ERROR,
            attributes=self._mapping(span.attributes),
            events=tuple((event.name, self._mapping(event.attributes)) for event in self._each(span.events)),
        )

    def _mapping(self, pairs: Iterable[KeyValue]) -> dict[str, Any]:
        # Vectors are most of a trace's size, and of no use here.
        return {pair.key: self._value(pair.value) for pair in self._each(pairs) if not pair.key.endswith(".vector")}

    def _value(self, value: AnyValue) -> Any:
        match kind := value.WhichOneof("value"):
            case "array_value":
                return [self._value(item) for item in self._each(value.array_value.values)]
            case "kvlist_value":
                return self._mapping(value.kvlist_value.values)
            case "string_value" | "int_value" | "bool_value":
                return getattr(value, kind)
        return None

    def _each(self, repeated: Any) -> Iterator[Any]:
        self._values += len(repeated)
        if self._values > MAX_VALUES:
            raise Refused(f"The request has more than {MAX_VALUES:,} values. {_SMALLER}")
        return iter(repeated)
