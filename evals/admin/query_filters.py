"""The filters beside the list of queries."""

from typing import Any

from django.contrib import admin
from django.db.models import CharField, F, Func, QuerySet

from evals.models import Query
from evals.models.options import choices
from evals.queries.spec import Status
from evals.rules.terms import PASSES_TO_PROMOTE, Outcome

MOST_TAGS = 100


class TagFilter(admin.SimpleListFilter):
    title = parameter_name = "tag"

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, str]]:
        tags = Query.objects.annotate(tag=Func(F("tags"), function="unnest", output_field=CharField()))
        return [(tag, tag) for tag in tags.order_by("tag").values_list("tag", flat=True).distinct()[:MOST_TAGS]]

    def queryset(self, request: Any, queryset: QuerySet[Query]) -> QuerySet[Query]:
        return queryset.filter(tags__contains=[self.value()]) if self.value() else queryset


class OutcomeFilter(admin.SimpleListFilter):
    title = "last run"
    parameter_name = "outcome"

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, str]]:
        return [
            *choices(Outcome),
            ("none", "Not in it"),
            ("flagged", "To investigate"),
            ("promotable", "Ready to promote"),
        ]

    def queryset(self, request: Any, queryset: QuerySet[Any]) -> QuerySet[Any]:
        match self.value():
            case None:
                return queryset
            case "none":
                return queryset.filter(outcome__isnull=True)
            case "flagged":
                return queryset.filter(is_flagged=True)
            case "promotable":
                return queryset.filter(status=Status.TRIAL, streak__gte=PASSES_TO_PROMOTE)
            case outcome:
                return queryset.filter(outcome=outcome)
