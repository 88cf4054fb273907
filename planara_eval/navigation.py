"""The sidebar. A model's list shows to those whom its admin lets in."""

from typing import Any

from django.apps import apps
from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse

# Title, Material Symbols icon, and either a model or a URL's name.
SECTIONS: dict[str, list[tuple[str, str, str]]] = {
    "": [
        ("Dashboard", "monitoring", "admin:index"),
    ],
    "Evaluate": [
        ("Queries", "quiz", "evals.Query"),
        ("Runs", "play_circle", "evals.Run"),
        ("Baselines", "lock", "evals.Baseline"),
        ("Alerts", "notifications", "evals.Alert"),
        ("Reviewed answers", "rate_review", "evals.AnswerReview"),
    ],
    "Grow": [
        ("Inbox", "inbox", "sampling.Inbox"),
        ("Promotion", "trending_up", "sampling.Promotion"),
        ("Feedback", "thumb_down", "sampling.Feedback"),
        ("Coverage", "checklist", "sampling.Sample"),
        ("Stale queries", "update", "sampling.StaleFact"),
    ],
    "Improve": [
        ("Diagnoses", "troubleshoot", "diagnosis.Diagnosis"),
        ("Fixes", "build", "diagnosis.Fix"),
        ("Documentation gaps", "unknown_document", "admin:diagnosis_diagnosis_gaps"),
    ],
    "Knowledge": [
        ("Documents", "menu_book", "knowledge.Document"),
        ("Diagnostic templates", "account_tree", "knowledge.DiagnosticTemplate"),
        ("Search", "search", "knowledge.SearchIndex"),
        ("Questions", "contact_support", "knowledge.Question"),
        ("Calibration", "balance", "diagnosis.Calibration"),
        ("Tuning", "instant_mix", "knowledge.TuningVersion"),
    ],
    "Evidence": [
        ("Suites", "folder_open", "evals.Suite"),
        ("Comparisons", "compare", "evals.Comparison"),
        ("Review queue", "grading", "evals.Draft"),
    ],
    "Settings": [
        ("Targets", "cable", "evals.Target"),
        ("Run rules", "tune", "evals.RunRules"),
        ("Schedule", "schedule", "evals.Schedule"),
        ("Channels", "campaign", "integrations.Channel"),
        ("Model prices", "payments", "evals.ModelPrice"),
    ],
    "Access": [
        ("Members", "group", "tenants.Member"),
        ("Invitations", "person_add", "tenants.Invitation"),
        ("API keys", "key", "tenants.ApiKey"),
        ("Audit trail", "history", "tenants.AuditEvent"),
        ("Token use", "data_usage", "tenants.TokenUse"),
    ],
    "Installation": [
        ("Namespaces", "domain", "tenants.Namespace"),
        ("Users", "manage_accounts", "auth.User"),
    ],
}


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    return [
        {
            "title": section,
            "items": [
                {"title": title, "icon": icon, "link": link}
                for title, icon, place in lines
                if (link := _link(request, place))
            ],
        }
        for section, lines in SECTIONS.items()
    ]


def address(place: str) -> str:
    return reverse(f"admin:{place.replace('.', '_').lower()}_changelist" if "." in place else place)


def _link(request: HttpRequest, place: str) -> str | None:
    if "." in place and not admin.site.get_model_admin(apps.get_model(place)).has_view_permission(request):
        return None
    return address(place)
