"""The base of pages whose rows nobody adds or edits by form, such as runs and alerts."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from tenants.admin.base import OwnedAdmin, has_role
from tenants.roles import Role

PAGE_SIZE = 100
# The most rows in a list that has no pages.
LISTED = 200


def paged(request: HttpRequest, rows: Any) -> Page[Any]:
    return Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))


def ids(sent: list[str]) -> list[int]:
    return [int(pk) for pk in sent if pk.isdecimal() and len(pk) < 19]


def powers(request: HttpRequest) -> dict[str, bool]:
    return {"can_review": has_role(request, Role.REVIEWER), "can_admin": has_role(request, Role.ADMIN)}


class FilteredAdmin(OwnedAdmin):
    """Allows only the filters that its list offers. Any other could reveal a column that the page hides."""

    def lookup_allowed(self, lookup: str, value: Any, request: Any = None) -> bool:
        filters = (one[0] if isinstance(one, tuple | list) else one for one in self.get_list_filter(request))
        offered = (getattr(one, "parameter_name", one) for one in filters)
        is_offered = any(f"{lookup}__".startswith(f"{name}__") for name in offered)
        return is_offered and super().lookup_allowed(lookup, value, request)


class ReadOnlyAdmin(FilteredAdmin):
    write_role = Role.REVIEWER
    list_per_page = 30
    sortable_by = ()

    def detail(self, request: Any, row: Any) -> HttpResponse:
        raise NotImplementedError

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> Any:
        if request.method == "POST":
            raise PermissionDenied
        return self.detail(request, self.row(request, object_id))

    def render(self, request: HttpRequest, template: str, **context: Any) -> TemplateResponse:
        return super().render(request, template, **powers(request), **context)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
