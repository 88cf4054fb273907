"""Chooses the namespace of each admin request, and keeps it in scope until the response is sent.

It also gives every request its database timeouts, and a page that says to try again when one is reached.
"""

import logging
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any
from urllib.parse import parse_qs

from django import template
from django.conf import settings
from django.contrib.auth.models import User
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, JsonResponse, StreamingHttpResponse
from django.template.defaulttags import CsrfTokenNode
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html, format_html_join

from core import links, timeouts
from core.database import UNREACHABLE
from tenants.accounts import memberships
from tenants.admission import RETRY_AFTER_S, TooManyAtOnce, admitted
from tenants.models import Namespace
from tenants.roles import Role
from tenants.scoping import within

logger = logging.getLogger(__name__)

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
        with timeouts.limited(timeouts.WEB):
            try:
                return admin_page(request) if request.path.startswith(admin_root) else get_response(request)
            except (TooManyAtOnce, *UNREACHABLE) as error:
                return try_again(error)

    def admin_page(request: Any) -> HttpResponseBase:
        if request.user.is_authenticated:
            request.namespaces = _roles_of(request.user)
        # Admitted before the form is read, since an upload may take minutes to arrive.
        likely = _last_used(request, request.GET.get("namespace", ""))
        with ExitStack() as in_flight:
            limits = in_flight.enter_context(admitted(likely.pk if likely else None))
            if not (request.user.is_authenticated and (namespace := _choose_namespace(request))):
                return get_response(request)
            request.namespace, request.role = namespace, request.namespaces[namespace]
            with within(namespace), timeouts.limited(limits):
                response = get_response(request)
            if isinstance(response, StreamingHttpResponse):
                response.streaming_content = _streamed(namespace, response.streaming_content)  # type: ignore[arg-type]
                # A download keeps its thread until the server closes the response.
                response._resource_closers.append(in_flight.pop_all().close)  # type: ignore[attr-defined]
            return response

    def process_exception(request: HttpRequest, error: Exception) -> HttpResponse | None:
        return try_again(error) if isinstance(error, UNREACHABLE) else None

    middleware.process_exception = process_exception  # type: ignore[attr-defined]
    return middleware


def retry_advice(error: Exception) -> tuple[str, int, dict[str, str]]:
    """The message, status and headers for a request that may succeed later."""
    if isinstance(error, TooManyAtOnce):
        return str(error), 429, {"Retry-After": str(RETRY_AFTER_S)}
    logger.error("%s", timeouts.explain_outage(error, to_operator=True))
    return timeouts.explain_outage(error), 503, {"Retry-After": "5"}


def try_again(error: Exception) -> HttpResponse:
    reason, status, headers = retry_advice(error)
    return HttpResponse(render_to_string("503.html", {"reason": reason}), status=status, headers=headers)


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
    return _last_used(request)


def _last_used(request: Request, linked: str = "") -> Namespace | None:
    known = {namespace.slug: namespace for namespace in request.namespaces}
    active_first = sorted(known.values(), key=lambda namespace: not namespace.is_active)
    return known.get(linked) or known.get(request.session.get("namespace", "")) or next(iter(active_first), None)


def _streamed(namespace: Namespace, chunks: Iterable[bytes]) -> Iterator[bytes]:
    source = iter(chunks)
    while True:
        # Leave the scope before each yield, or the server's thread would stay in it.
        with within(namespace):
            chunk = next(source, None)
        if chunk is None:
            return
        yield chunk
