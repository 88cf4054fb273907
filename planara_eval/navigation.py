"""The sidebar, and breadcrumbs that match it. A model's item shows only to those who may view its list."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from django import template
from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import Model
from django.http import HttpRequest
from django.urls import resolve, reverse

from diagnosis.models import Calibration, Diagnosis, Fix
from evals.models import Alert, AnswerReview, Baseline, Query, Result, Run, RunRules, Schedule, Target
from evidence.models import Comparison, Draft, EvidenceCase, HeldOutUse, ModelPrice, Suite
from integrations.models import Channel
from jobs.models import Task
from knowledge.models import DiagnosticTemplate, Document, Question, SearchIndex, TuningVersion
from sampling.models import Feedback, Inbox, Promotion, Sample, StaleFact, Topic, Turn
from tenants.models import ApiKey, AuditEvent, InstallationEvent, Invitation, Member, Namespace, TokenUse

register = template.Library()

# Title, Material Symbols icon, and either a model or a URL's name.
SECTIONS: dict[str, list[tuple[str, str, type[Model] | str]]] = {
    "": [
        ("Dashboard", "monitoring", "admin:index"),
    ],
    "Evaluate": [
        ("Queries", "quiz", Query),
        ("Runs", "play_circle", Run),
        ("Alerts", "notifications", Alert),
        ("Unsure answers", "help", "admin:evals_answerreview_unsure"),
        ("Baselines", "lock", Baseline),
        ("Reviewed answers", "rate_review", AnswerReview),
    ],
    "Improve": [
        ("Diagnoses", "troubleshoot", Diagnosis),
        ("Fixes", "build", Fix),
        ("Documentation gaps", "unknown_document", "admin:diagnosis_diagnosis_gaps"),
    ],
    "Grow the queries": [
        ("Inbox", "inbox", Inbox),
        ("Traffic", "forum", Topic),
        ("Promotion", "trending_up", Promotion),
        ("Stale queries", "update", StaleFact),
        ("Coverage", "checklist", Sample),
        ("Feedback", "thumb_down", Feedback),
        ("Import turns", "upload", Turn),
    ],
    "Knowledge": [
        ("Documents", "menu_book", Document),
        ("Search", "search", SearchIndex),
        ("Tuning", "instant_mix", TuningVersion),
        ("Diagnostic templates", "account_tree", DiagnosticTemplate),
        ("Hypothetical questions", "contact_support", Question),
        ("Calibration", "balance", Calibration),
    ],
    "Evidence gate": [
        ("Suites", "folder_open", Suite),
        ("Comparisons", "compare", Comparison),
        ("Review queue", "grading", Draft),
        ("Model prices", "payments", ModelPrice),
    ],
    "Settings": [
        ("Targets", "cable", Target),
        ("Schedule", "schedule", Schedule),
        ("Channels", "campaign", Channel),
        ("Run rules", "tune", RunRules),
        ("Tasks", "pending_actions", Task),
    ],
    "Access": [
        ("Members", "group", Member),
        ("Invitations", "person_add", Invitation),
        ("API keys", "key", ApiKey),
        ("Audit trail", "history", AuditEvent),
        ("Token use", "data_usage", TokenUse),
    ],
    "Installation": [
        ("Namespaces", "domain", Namespace),
        ("Users", "manage_accounts", User),
        ("Installation trail", "history", InstallationEvent),
    ],
}
# The others stay folded until one of their pages is open, so that the whole sidebar fits a laptop's screen.
UNFOLDED = ("", "Evaluate", "Improve")
# Lists with no item of their own, and the item that leads to each.
PARENTS: dict[type[Model], type[Model]] = {
    Result: Run,
    EvidenceCase: Suite,
    HeldOutUse: Suite,
}


@dataclass(frozen=True)
class SidebarItem:
    section: str
    title: str
    link: str


def _may_open(request: HttpRequest, page: Any) -> bool:
    if isinstance(page, str):
        return page == "admin:index" or bool(getattr(request, "namespace", None))
    return bool(admin.site.get_model_admin(page).has_view_permission(request))


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    here = _item_at(request.path)
    return [
        {
            "title": section,
            "collapsible": section not in UNFOLDED,
            "items": [
                {"title": title, "icon": icon, "link": _link(page), "active": bool(here and here.link == _link(page))}
                for title, icon, page in items
                if _may_open(request, page)
            ],
        }
        for section, items in SECTIONS.items()
    ]


@register.filter
def as_in_sidebar(crumbs: list[dict[str, Any]], path: str) -> list[dict[str, Any]]:
    """Start a page's breadcrumbs with its sidebar section. Django starts with the app, which users don't know."""
    if crumbs[0].get("link") and resolve(str(crumbs[0]["link"])).url_name == "app_list":
        crumbs = crumbs[1:]
    if not (item := _item_at(path)):
        return crumbs
    below = [] if path == item.link else [crumb for crumb in crumbs if crumb.get("link") != item.link]
    return [*([{"title": item.section}] if item.section else []), {"title": item.title, "link": item.link}, *below]


def _item_at(path: str) -> SidebarItem | None:
    """The item that a page belongs to."""
    path = next((_link(parent) for model, parent in PARENTS.items() if path.startswith(_link(model))), path)
    items = [SidebarItem(section, title, _link(page)) for section in SECTIONS for title, _, page in SECTIONS[section]]
    # Every address starts with the dashboard's, so that one must match exactly.
    found = [item for item in items if path == item.link or (item.section and path.startswith(item.link))]
    return max(found, key=lambda item: len(item.link), default=None)


@cache  # A page asks for some two hundred.
def _link(page: type[Model] | str) -> str:
    return reverse(
        page if isinstance(page, str) else f"admin:{page._meta.app_label}_{page._meta.model_name}_changelist"
    )
