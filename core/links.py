"""Links to the admin's pages, for messages and reports.

A first `reverse()` on the site's URLconf imports every page and API route, which takes about 0.4 s. So commands and
workers reverse against this small URLconf. A test checks that each of its addresses is the same as the site's.
"""

from typing import Any

from django.conf import settings
from django.urls import include, path, reverse
from django.views import View

LINKED_PAGES = {
    "index": "",
    "evals_alert_change": "evals/alert/<pk>/change/",
    "diagnosis_fix_change": "diagnosis/fix/<pk>/change/",
    "evals_query_unguarded": "evals/query/unguarded/",
    "evals_run_change": "evals/run/<pk>/change/",
    "evidence_comparison_change": "evidence/comparison/<pk>/change/",
    "knowledge_diagnostictemplate_change": "knowledge/diagnostictemplate/<pk>/",
}
_pages = [path(route, View.as_view(), name=name) for name, route in LINKED_PAGES.items()]
urlpatterns = [path("admin/", include((_pages, "admin")))]


def admin_link(page: str, *args: Any, base_url: str = "", **query: str) -> str:
    """The whole URL of one of `LINKED_PAGES`, such as `admin_link("evals_run_change", run.pk, show="unguarded")`."""
    return (base_url or settings.PLANARA_BASE_URL) + reverse(f"admin:{page}", __name__, args, query=query)
