"""Chooses the namespace of each admin request, and keeps it in scope until the response is sent."""

import secrets
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import parse_qs

from django import template
from django.conf import settings
from django.contrib.auth.models import User
from django.http import Http404, HttpRequest, HttpResponseBase, JsonResponse, StreamingHttpResponse
from django.template.defaulttags import CsrfTokenNode
from django.urls import reverse
from django.utils.html import format_html, format_html_join

from core import links
from tenants.accounts import memberships
from tenants.models import Namespace
from tenants.roles import Role
from tenants.scoping import within

FORM_FIELD, NONCE_FIELD, SEEN_FIELD = "_namespace", "_nonce", "_seen"

register = template.Library()


class Request(HttpRequest):
    """A request as the page of a namespace gets it."""

    user: User
    namespace: Namespace
    role: Role
    namespaces: dict[Namespace, Role]


def enter_namespace(get_response: Callable[[HttpRequest], HttpResponseBase]) -> Callable[[Any], HttpResponseBase]:
    admin_root = reverse("admin:index", urlconf=links.__name__)

    def middleware(request: Any) -> HttpResponseBase:
        request.namespace, request.role, request.namespaces = None, None, {}
        # PostgreSQL refuses NUL, even in a search.
        if "\x00" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return JsonResponse({"detail": "An address can't hold a NUL character."}, status=400)
        if not (request.path.startswith(admin_root) and request.user.is_authenticated):
            return get_response(request)
        request.namespaces = _roles_of(request.user)
        if not (namespace := _choose_namespace(request)):
            return get_response(request)
        request.namespace, request.role = namespace, request.namespaces[namespace]
        with within(namespace):
            response = get_response(request)
        if isinstance(response, StreamingHttpResponse):
            response.streaming_content = _streamed(namespace, response.streaming_content)  # type: ignore[arg-type]
        return response

    return middleware


@register.simple_tag(takes_context=True)
def csrf_token(context: template.Context) -> str:
    """Replaces Django's tag. Every form also posts the namespace that it was opened in, a mark by which a repeat is
    known (`tenants.submissions`), and what it showed (`tenants.admin.edits`)."""
    token, request = CsrfTokenNode().render(context), context.get("request") or getattr(context, "request", None)
    if request is None or not getattr(request, "namespace", None):
        return token
    seen = getattr(request, "seen", None) or request.POST.get(SEEN_FIELD, "")
    fields = {FORM_FIELD: request.namespace.slug, NONCE_FIELD: secrets.token_urlsafe(12), SEEN_FIELD: seen}
    hidden = format_html_join("", '<input type="hidden" name="{}" value="{}">', (f for f in fields.items() if f[1]))
    return format_html("{}{}", token, hidden)


def client_address(request: HttpRequest) -> str | None:
    """The address that our own proxies saw. Entries further left in the header come from the client."""
    hops = [*request.headers.get("X-Forwarded-For", "").replace(",", " ").split(), request.META.get("REMOTE_ADDR")]
    return hops[-1 - settings.PLANARA_PROXIES] if len(hops) > settings.PLANARA_PROXIES else hops[-1]


def _roles_of(user: User) -> dict[Namespace, Role]:
    if user.is_superuser:
        return dict.fromkeys(Namespace.objects.all(), Role.ADMIN)
    return {member.namespace: Role(member.role) for member in memberships(user)}


def _choose_namespace(request: Request) -> Namespace | None:
    """The namespace that the form was opened in, else the link's, else that of the page that led here, else the last.

    The session is shared by all of a browser's tabs. So `site.js` writes each tab's namespace into its address."""
    known = {namespace.slug: namespace for namespace in request.namespaces}
    # Remove the parameter, or an admin list would read it as a filter.
    parameters = request.GET.copy()
    linked = (parameters.pop("namespace", None) or [""])[-1]
    request.GET = parameters  # type: ignore[assignment]
    if slug := request.POST.get(FORM_FIELD) or linked:
        if slug not in known:
            raise Http404
        request.session["namespace"] = slug
    elif (slug := parse_qs(request.headers.get("Referer", "").partition("?")[2]).get("namespace", [""])[-1]) in known:
        return known[slug]
    active_first = sorted(known.values(), key=lambda namespace: not namespace.is_active)
    return known.get(request.session.get("namespace", "")) or next(iter(active_first), None)


def _streamed(namespace: Namespace, chunks: Iterable[bytes]) -> Iterator[bytes]:
    source = iter(chunks)
    while True:
        # Leave the scope before each yield, or the server's thread would stay in it.
        with within(namespace):
            chunk = next(source, None)
        if chunk is None:
            return
        yield chunk
