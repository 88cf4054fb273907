"""The routes' addresses, under /api/v1/."""

from django.urls import path

from evals.api import views

urlpatterns = [
    path("queries", views.Queries.as_view(), name="queries"),
    path("runs", views.Runs.as_view(), name="runs"),
    path("runs/<uuid:run_id>", views.OneRun.as_view(), name="run"),
    path("alerts", views.Alerts.as_view(), name="alerts"),
]
