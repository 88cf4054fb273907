"""Carries out a form once, however often a double click or a reload sends it."""

import json
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.crypto import salted_hmac

from core.database import UNREACHABLE
from tenants.middleware import NONCE_FIELD, try_again
from tenants.models import Submission

KEPT = timedelta(days=1)
# How long a repeat waits to learn where the first one led.
WAIT_S = 3.0
IGNORED = "That form was sent twice, and the repeat was ignored."
UNKNOWN = "That form was sent twice. The first is still under way, or was cut off. Check before you fill it in again."


def submit_once(get_response: Callable[[HttpRequest], HttpResponseBase]) -> Callable[[Any], HttpResponseBase]:
    """A form that did something ends in a redirect, or in a page with `done_at`. Any other may be sent again."""

    def middleware(request: Any) -> HttpResponseBase:
        try:
            return once(request)
        except UNREACHABLE as error:
            return try_again(error)

    def once(request: Any) -> HttpResponseBase:
        if request.method != "POST" or not request.namespaces or NONCE_FIELD not in request.POST:
            return get_response(request)
        submission, is_first = Submission.objects.get_or_create(digest=_digest(request))
        this = Submission.objects.filter(pk=submission.pk)
        if not is_first:
            deadline = time.monotonic() + WAIT_S
            while (led_to := this.values_list("led_to", flat=True).first()) == "" and time.monotonic() < deadline:
                time.sleep(0.1)
            if led_to is None:
                return once(request)
            messages.info(request, IGNORED if led_to else UNKNOWN)
            return redirect(led_to or "admin:index")
        response = get_response(request)
        if led_to := response.get("Location") or getattr(response, "done_at", ""):
            this.update(led_to=led_to)
            Submission.objects.filter(at__lt=timezone.now() - KEPT).delete()
        else:
            this.delete()
        return response

    return middleware


def _digest(request: Any) -> str:
    files = [(file.name, file.size) for _, chosen in request.FILES.lists() for file in chosen]
    sent = [request.user.pk, request.path, sorted(request.POST.lists()), files]
    # Keyed, since the form may hold a password.
    return salted_hmac("submission", json.dumps(sent), algorithm="sha256").hexdigest()
