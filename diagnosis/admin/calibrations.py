"""The page that shows whether hypothetical questions help."""

from typing import Any

from django.contrib import admin
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path

from diagnosis.calibration.job import request_calibration
from diagnosis.models import Calibration
from knowledge.search.questions import current_questions
from knowledge.tuning.versions import current_tuning
from tenants.admin.base import OwnedAdmin, Request, actor_of


@admin.register(Calibration)
class CalibrationAdmin(OwnedAdmin):
    def get_urls(self) -> list[Any]:
        return [path("", self.page(self.latest), name="diagnosis_calibration_changelist")]

    def latest(self, request: Request) -> HttpResponse:
        if request.method == "POST":
            request_calibration(namespace=request.namespace, actor=actor_of(request))
            return redirect(self.url())
        return self.render(
            request,
            "diagnosis/calibration.html",
            title="Calibration",
            latest=Calibration.objects.first(),
            measured=Calibration.objects.filter(result__isnull=False).first(),
            weight=current_tuning().tuning.retrieval.question_weight,
            has_questions=current_questions().exists(),
            may_write=self.has_write_permission(request),
        )
