"""The sidebar. A model's list shows to those whom its admin lets in."""

from dataclasses import dataclass
from typing import Any

from django import template
from django.apps import apps
from django.contrib import admin
from django.http import HttpRequest
from django.urls import resolve, reverse

# PART The sidebar. A model's list shows to those whom its admin lets in.

# Title, Material Symbols icon, and either a model or a URL's name.
SECTIONS: dict[str, list[tuple[str, str, str]]] = {
    "": [
        ("Dashboard", "monitoring", "admin:index"),
    ],
    "Evaluate": [
        ("Queries", "quiz", "evals.Query"),
        ("Runs", "play_circle", "evals.Run"),
        ("Alerts", "notifications", "evals.Alert"),
        ("Unsure answers", "help", "admin:evals_answerreview_unsure"),
        ("Baselines", "lock", "evals.Baseline"),
        ("Reviewed answers", "rate_review", "evals.AnswerReview"),
    ],
    "Improve": [
        ("Diagnoses", "troubleshoot", "diagnosis.Diagnosis"),
        ("Fixes", "build", "diagnosis.Fix"),
        ("Documentation gaps", "unknown_document", "admin:diagnosis_diagnosis_gaps"),
    ],
    "Grow the queries": [
        ("Inbox", "inbox", "sampling.Inbox"),
        ("Promotion", "trending_up", "sampling.Promotion"),
        ("Stale queries", "update", "sampling.StaleFact"),
        ("Coverage", "checklist", "sampling.Sample"),
        ("Feedback", "thumb_down", "sampling.Feedback"),
    ],
    "Knowledge": [
        ("Documents", "menu_book", "knowledge.Document"),
        ("Search", "search", "knowledge.SearchIndex"),
        ("Tuning", "instant_mix", "knowledge.TuningVersion"),
        ("Diagnostic templates", "account_tree", "knowledge.DiagnosticTemplate"),
        ("Hypothetical questions", "contact_support", "knowledge.Question"),
        ("Calibration", "balance", "diagnosis.Calibration"),
    ],
    "Evidence gate": [
        ("Suites", "folder_open", "evidence.Suite"),
        ("Comparisons", "compare", "evidence.Comparison"),
        ("Review queue", "grading", "evidence.Draft"),
        ("Model prices", "payments", "evidence.ModelPrice"),
    ],
    "Settings": [
        ("Targets", "cable", "evals.Target"),
        ("Schedule", "schedule", "evals.Schedule"),
        ("Channels", "campaign", "integrations.Channel"),
        ("Run rules", "tune", "evals.RunRules"),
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
# The others stay folded until one of their pages is open, so that the whole sidebar fits a laptop's screen.
UNFOLDED = ("", "Evaluate", "Improve")
# Pages with no line of their own, and the line that they are reached from.
UNDER = {
    "evals.Result": "evals.Run",
    "evidence.EvidenceCase": "evidence.Suite",
    "evidence.HeldOutUse": "evidence.Suite",
}


@dataclass(frozen=True)
class SidebarItem:
    section: str
    title: str
    link: str


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    here = line_of(request.path)
    return [
        {
            "title": section,
            "collapsible": section not in UNFOLDED,
            "items": [
                {"title": title, "icon": icon, "link": link, "active": here == SidebarItem(section, title, link)}
                for title, icon, place in lines
                if (link := _link(request, place))
            ],
        }
        for section, lines in SECTIONS.items()
    ]


def line_of(path: str) -> SidebarItem | None:
    """The line that a page belongs to."""
    path = next((address(above) for place, above in UNDER.items() if path.startswith(address(place))), path)
    lines = [
        SidebarItem(section, title, address(place)) for section in SECTIONS for title, _, place in SECTIONS[section]
    ]
    # Every address starts with the dashboard's.
    found = [line for line in lines if path == line.link or (line.section and path.startswith(line.link))]
    return max(found, key=lambda line: len(line.link), default=None)


def address(place: str) -> str:
    return reverse(f"admin:{place.replace('.', '_').lower()}_changelist" if "." in place else place)


def _link(request: HttpRequest, place: str) -> str | None:
    if "." in place and not admin.site.get_model_admin(apps.get_model(place)).has_view_permission(request):
        return None
    return address(place)


# PART Puts a page's breadcrumbs in the sidebar's words.

register = template.Library()


@register.filter
def as_in_sidebar(crumbs: list[dict[str, Any]], path: str) -> list[dict[str, Any]]:
    """Django starts them with the app, which means nothing to users."""
    if crumbs[0].get("link") and resolve(str(crumbs[0]["link"])).url_name == "app_list":
        crumbs = crumbs[1:]
    if not (line := line_of(path)):
        return crumbs
    below = [] if path == line.link else [crumb for crumb in crumbs if crumb.get("link") != line.link]
    return [*([{"title": line.section}] if line.section else []), {"title": line.title, "link": line.link}, *below]
