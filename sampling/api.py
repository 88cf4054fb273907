"""`POST feedback`, `POST turns` and `POST traces`."""

import gzip
import io
import zlib
from dataclasses import asdict
from typing import Any

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema
from pydantic import BaseModel, Field
from rest_framework.exceptions import APIException
from rest_framework.request import Request
from rest_framework.response import Response

from core.errors import Refused
from sampling.feedback import Rating, receive
from sampling.traffic import otlp, turns
from sampling.traffic.traces import store_spans
from sampling.traffic.turns import SentTurn, store_turns
from tenants.api import ApiView, BodyTooLarge, LengthRequired, validated
from tenants.roles import Scope

MAX_BATCH = 500


class RatingBatch(BaseModel):
    feedback: list[Rating] = Field(min_length=1, max_length=MAX_BATCH)


class RatingReply(BaseModel):
    id: str
    created: bool = Field(description="False if the id was seen before.")
    query_id: str | None = Field(description="The query that asks this question. Null for a thumbs-up.")


class BatchReply(BaseModel):
    results: list[RatingReply]


class TurnBatch(BaseModel):
    turns: list[SentTurn] = Field(max_length=turns.MAX_BATCH)


class TurnReply(BaseModel):
    id: str
    created: bool = Field(description="False if the id was seen before.")


class TurnBatchReply(BaseModel):
    results: list[TurnReply]


class UnsupportedBody(APIException):
    status_code = 415


def _either(name: str, *shapes: Any) -> PolymorphicProxySerializer:
    return PolymorphicProxySerializer(name, list(shapes), resource_type_field_name=None)


class FeedbackView(ApiView):
    write_scopes = [Scope.FEEDBACK]
    max_body_bytes = 4 * 2**20

    @extend_schema(
        summary="Rate an answer, or several",
        request=_either("Ratings", Rating, RatingBatch),
        responses=dict.fromkeys((200, 201), _either("Receipts", RatingReply, BatchReply)),
    )
    def post(self, request: Request) -> Response:
        sent: Any = request.data
        if isinstance(sent, list):
            sent = {"feedback": sent}
        is_batch = isinstance(sent, dict) and "feedback" in sent and "query" not in sent
        ratings = validated(RatingBatch, sent).feedback if is_batch else [self.body(Rating)]
        receipts = receive(namespace=self.namespace, ratings=ratings, actor=self.actor)
        reply = {"results": list(map(asdict, receipts))} if is_batch else asdict(receipts[0])
        return Response(reply, status=201 if any(receipt.created for receipt in receipts) else 200)


class TurnsView(ApiView):
    write_scopes = [Scope.TRAFFIC]
    max_body_bytes = 8 * 2**20

    @extend_schema(
        summary="Store a turn of live traffic, or several",
        description="A batch may also be a bare list.",
        request=_either("Turns", SentTurn, TurnBatch),
        responses=dict.fromkeys((200, 201), _either("TurnReceipts", TurnReply, TurnBatchReply)),
    )
    def post(self, request: Request) -> Response:
        sent: Any = request.data
        if isinstance(sent, list):
            sent = {"turns": sent}
        is_batch = isinstance(sent, dict) and "turns" in sent and "query" not in sent
        batch = validated(TurnBatch, sent).turns if is_batch else [self.body(SentTurn)]
        created = store_turns(namespace=self.namespace, turns=batch)
        results = [{"id": turn.id, "created": is_new} for turn, is_new in zip(batch, created, strict=True)]
        return Response({"results": results} if is_batch else results[0], status=201 if any(created) else 200)


class TracesView(ApiView):
    write_scopes = [Scope.TRAFFIC]
    max_body_bytes = 16 * 2**20
    # The exporters for JavaScript and Java send their bodies so.
    takes_chunks = True

    @extend_schema(
        summary="Store the turns in OpenTelemetry traces",
        description="OTLP over HTTP, plain or gzip. An error is a `google.rpc.Status` in the request's encoding.",
        request={otlp.PROTOBUF: OpenApiTypes.BINARY, otlp.JSON: OpenApiTypes.OBJECT},
        responses={(200, otlp.PROTOBUF): OpenApiTypes.BINARY, (200, otlp.JSON): OpenApiTypes.OBJECT},
    )
    def post(self, request: Request) -> HttpResponse:
        if (media_type := self._media_type) not in (otlp.PROTOBUF, otlp.JSON):
            raise UnsupportedBody(f"Send the body with the header `Content-Type: {otlp.PROTOBUF}` or {otlp.JSON}.")
        rejected, warning = store_spans(namespace=self.namespace, spans=otlp.read_spans(self._body(), media_type))
        return HttpResponse(otlp.accepted(media_type, rejected=rejected, warning=warning), content_type=media_type)

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """The reply has the request's encoding, whatever `Accept` says."""
        return super().perform_content_negotiation(request, force=True)

    def handle_exception(self, exc: Exception) -> Any:
        error = super().handle_exception(exc)
        headers = {name: value for name, value in error.items() if name != "Content-Type"}
        if self._media_type == otlp.PROTOBUF:
            body = otlp.refusal(error.data["detail"])
            return HttpResponse(body, otlp.PROTOBUF, error.status_code, headers=headers)
        # `message` is OTLP's field, and `detail` that of our other routes.
        error.data["message"] = error.data["detail"]
        return error

    @property
    def _media_type(self) -> str:
        return self.request.content_type.partition(";")[0].strip().lower()

    def _body(self) -> bytes:
        meta, stream = self.request.META, self.request.stream or io.BytesIO()
        if "Transfer-Encoding" in self.request.headers and not meta.get("CONTENT_LENGTH"):
            # Django reads nothing of such a body. The web server says whether its own stream ends where the body does.
            if not meta.get("wsgi.input_terminated"):
                raise LengthRequired
            stream = meta["wsgi.input"]
        encoding = self.request.headers.get("Content-Encoding", "").strip().lower()
        if encoding not in ("", "identity", "gzip"):
            raise UnsupportedBody("Compress the body with gzip, or not at all.")
        try:
            body = self._read(stream)
            return self._read(gzip.GzipFile(fileobj=io.BytesIO(body))) if encoding == "gzip" else body
        except (OSError, EOFError, zlib.error):
            raise Refused("The body is cut short, or is not the gzip that `Content-Encoding` says.") from None

    def _read(self, stream: Any) -> bytes:
        if len(body := stream.read(self.max_body_bytes + 1)) > self.max_body_bytes:
            limit = self.max_body_bytes // 2**20
            raise BodyTooLarge(f"The body, unzipped, is over the limit of {limit} MB. Send less at a time.")
        return bytes(body)
