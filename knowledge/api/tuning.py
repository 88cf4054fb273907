"""`GET tuning`."""

from django.http import HttpResponseBase
from django.utils.cache import get_conditional_response
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from knowledge.tuning.document import Tuning
from knowledge.tuning.versions import current_tuning
from tenants.api.base import ApiView
from tenants.roles import Scope


class TuningReply(Tuning):
    version: int


class TuningView(ApiView):
    read_scopes = [Scope.TUNING, Scope.READ]

    @extend_schema(
        summary="The tuning in force",
        description="Send the ETag back as `If-None-Match` to get 304 while nothing has changed.",
        responses={200: TuningReply, 304: None},
    )
    def get(self, request: Request) -> HttpResponseBase:
        version, tuning = current_tuning()
        headers = {"ETag": f'"{version}-{tuning.digest[:16]}"', "Cache-Control": "private, no-cache"}
        response = Response({"version": version, **tuning.model_dump(mode="json")}, headers=headers)
        return get_conditional_response(request._request, etag=headers["ETag"], response=response) or response
