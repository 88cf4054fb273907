"""`GET fixes`. No route changes one: a key is no person."""

from drf_spectacular.utils import extend_schema
from pydantic import BaseModel
from rest_framework.request import Request
from rest_framework.response import Response

from diagnosis.fixes.shapes import ShownFix, fix_json
from diagnosis.fixes.terms import Status
from diagnosis.models import Fix
from tenants.api.base import ApiView
from tenants.api.schema import PAGING, choice, page_of
from tenants.roles import Scope


class FixFilter(BaseModel):
    status: Status | None = None


class FixesView(ApiView):
    read_scopes = [Scope.READ]

    @extend_schema(parameters=[choice("status", Status), *PAGING], responses=page_of(ShownFix))
    def get(self, request: Request) -> Response:
        """Fixes, newest first."""
        fixes = Fix.objects.filter(**self.parameters(FixFilter).model_dump(exclude_none=True))
        return Response(self.paged(fixes, fix_json))
