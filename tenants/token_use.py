"""Counts the chat model tokens that a namespace uses, and checks them against its monthly cap."""

from datetime import date

from django.db import transaction
from django.db.models import F, Sum
from django.utils import timezone

from tenants.models import Namespace, TokenUse


def used_this_month() -> int:
    return TokenUse.objects.filter(month=_this_month()).aggregate(used=Sum("tokens", default=0))["used"]


def cap_if_reached(namespace: Namespace) -> int | None:
    # Read afresh, so that raising the cap takes effect in work that is under way.
    cap = Namespace.objects.values_list("monthly_token_cap", flat=True).get(pk=namespace.pk)
    return cap if cap is not None and used_this_month() >= cap else None


@transaction.atomic
def count_call(*, namespace: Namespace, purpose: str, model: str, tokens: int) -> None:
    use, _ = TokenUse.objects.get_or_create(namespace=namespace, month=_this_month(), purpose=purpose, model=model)
    TokenUse.objects.filter(pk=use.pk).update(calls=F("calls") + 1, tokens=F("tokens") + tokens)


def _this_month() -> date:
    return timezone.now().date().replace(day=1)
