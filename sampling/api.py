"""`POST feedback`."""

from dataclasses import asdict
from typing import Any

from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema
from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from sampling.feedback import Rating, receive
from tenants.api import ApiView, validated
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
