"""The pages of single sign-on, and the renewal of its sessions."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import timedelta
from functools import wraps
from types import ModuleType
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import BACKEND_SESSION_KEY, login, logout
from django.contrib.auth.models import User
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.encoding import escape_uri_path
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache

from core.errors import Refused
from tenants import groups, identities
from tenants.admin.base import form_page, posted
from tenants.identities import NameTaken, Purpose
from tenants.models import Identity
from tenants.secrets import seal, unseal

BACKEND = "tenants.backends.PasswordlessBackend"
RENEW_AT, WAITING = "sso_renew_at", "sso_waiting"


@never_cache
def start(request: HttpRequest) -> HttpResponse:
    if not settings.PLANARA_OIDC_ISSUER:
        raise Http404
    if request.method != "POST":
        return redirect("admin:login")
    if "separate" in request.POST and (waiting := request.session.pop(WAITING, None)):
        return to_provider(request, replace(Purpose(**unseal(waiting)), separate=True))
    return to_provider(request, Purpose(next=request.POST.get("next", "")))


def to_provider(request: HttpRequest, purpose: Purpose) -> HttpResponse:
    try:
        return _begin(request, purpose)
    except Refused as refusal:
        return _refused(request, refusal, status=502)


@never_cache
def callback(request: Any) -> HttpResponse:
    oidc = _oidc()
    try:
        purpose = Purpose(**oidc.purpose_of(request))
    except Refused as refusal:
        return _refused(request, refusal, status=502 if isinstance(refusal, oidc.ProviderFailed) else 400)
    try:
        person = oidc.finish(request, groups_claim=settings.PLANARA_OIDC_GROUPS_CLAIM if groups.are_used() else None)
        if purpose.link is None:
            user = identities.sign_in(person=person, purpose=purpose)
        elif purpose.link == request.user.pk:
            user = identities.link(person=person, user=request.user)
            messages.success(request, f"From now on, log in to {user} with {settings.PLANARA_OIDC_NAME}.")
        else:
            raise Refused("You were logged out meanwhile. Log in, and link the account again.")
    except oidc.ProviderFailed as failure:
        return _refused(request, failure, status=502)
    except NameTaken as refusal:
        request.session[WAITING] = seal(asdict(purpose))
        return _refused(request, refusal, status=409, may_separate=True)
    except Refused as refusal:
        if purpose.link is None:
            logout(request)
        return _refused(request, refusal, status=403)
    # A renewal skips `login`, whose new CSRF token would break the forms that are open in other tabs.
    if user != request.user or purpose.link:
        start_session(request, user)
        if person.groups is None:
            messages.warning(request, identities.missing_claim())
    _limit_session(request)
    request.session[RENEW_AT] = time.time() + settings.PLANARA_OIDC_SESSION_MINUTES * 60 / 2
    is_here = purpose.next.startswith("/") and url_has_allowed_host_and_scheme(purpose.next, None)
    return HttpResponseRedirect(purpose.next if is_here else reverse("admin:index"))


def start_session(request: HttpRequest, user: User) -> None:
    login(request, user, backend=BACKEND)
    _limit_session(request)


def renewing(view: Callable[..., Any]) -> Callable[..., Any]:
    """Halfway through a session, the next page goes by way of the provider. So a form is seldom lost to its end."""

    @wraps(view)
    def renewed(request: Any, *args: Any, **kwargs: Any) -> Any:
        is_page = request.method == "GET" and "text/html" in request.headers.get("Accept", "")
        if is_page and settings.PLANARA_OIDC_ISSUER and request.session.get(RENEW_AT, float("inf")) < time.time():
            # Tried once. If the provider is down, the session lasts until its end.
            del request.session[RENEW_AT]
            query = request.GET.copy()
            if request.namespace:
                query["namespace"] = request.namespace.slug
            with suppress(Refused):
                return _begin(request, Purpose(next=f"{escape_uri_path(request.path)}?{query.urlencode()}"))
        return view(request, *args, **kwargs)

    return renewed


def may_link(user: Any) -> bool:
    if not (issuer := settings.PLANARA_OIDC_ISSUER.rstrip("/")) or not user.is_authenticated:
        return False
    return not Identity.objects.filter(user=user, issuer__in=[issuer, f"{issuer}/"]).exists()


class LinkForm(forms.Form):
    password = forms.CharField(label="Your password", strip=False, widget=forms.PasswordInput)


def link(request: Any) -> HttpResponse:
    if not may_link(request.user):
        raise Http404
    # Whoever finds this browser open must not be able to take the account for good.
    form = None if request.session[BACKEND_SESSION_KEY] == BACKEND else LinkForm(posted(request))
    if form and form.is_valid() and not request.user.check_password(form.cleaned_data["password"]):
        form.add_error("password", "That is not your password.")
    if request.method == "POST" and not (form and form.errors):
        return to_provider(request, Purpose(link=request.user.pk))
    intro = (
        f"Next you sign in with {settings.PLANARA_OIDC_NAME}. From then on that opens the account {request.user}, "
        "with the roles that it has now. Its password is removed."
    )
    return form_page(request, form, "Link single sign-on", intro=intro, submit="Continue", back=reverse("admin:index"))


def _limit_session(request: HttpRequest) -> None:
    """A fixed time, so that using the site doesn't put it off."""
    request.session.set_expiry(timezone.now() + timedelta(minutes=settings.PLANARA_OIDC_SESSION_MINUTES))


def _begin(request: HttpRequest, purpose: Purpose) -> HttpResponse:
    callback = request.build_absolute_uri(reverse("sso_callback"))
    return HttpResponseRedirect(_oidc().begin(request, callback=callback, purpose=asdict(purpose)))


def _oidc() -> ModuleType:
    if not settings.PLANARA_OIDC_ISSUER:
        raise Http404
    from tenants import oidc

    return oidc


def _refused(request: HttpRequest, refusal: Refused, *, status: int, may_separate: bool = False) -> HttpResponse:
    context = {"reason": str(refusal), "may_separate": may_separate}
    return render(request, "tenants/sign_in_failed.html", context, status=status)
