"""Every address of the site. `/healthz` and `/metrics` are answered before these, by a middleware."""

from django.contrib import admin
from django.urls import URLPattern, URLResolver, include, path, re_path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerView

from diagnosis.api import FixesView
from knowledge.api import (
    AssistantView,
    QuestionsView,
    SearchView,
    SessionsView,
    TemplatesView,
    TuningView,
)
from knowledge.document_api import DocumentsView, EditionView, UploadView
from sampling.api import FeedbackView, TracesView, TurnsView
from tenants.admin import accounts, sign_in
from tenants.api import no_route

admin.autodiscover()

api: list[URLPattern | URLResolver] = [
    path("documents", DocumentsView.as_view(), name="documents"),
    path("uploads/<int:upload_id>", UploadView.as_view(), name="upload"),
    path("uploads/<int:upload_id>/edition", EditionView.as_view(), name="edition"),
    path("search", SearchView.as_view(), name="search"),
    path("assistant/query", AssistantView.as_view(), name="assistant"),
    path("diagnostic-templates", TemplatesView.as_view(), name="diagnostic-templates"),
    path("diagnostic-sessions", SessionsView.as_view(), name="diagnostic-sessions"),
    path("fixes", FixesView.as_view(), name="fixes"),
    path("questions", QuestionsView.as_view(), name="questions"),
    path("tuning", TuningView.as_view(), name="tuning"),
    path("feedback", FeedbackView.as_view(), name="feedback"),
    path("turns", TurnsView.as_view(), name="turns"),
    path("traces", TracesView.as_view(), name="traces"),
    path("schema", SpectacularJSONAPIView.as_view(), name="schema"),
    path("docs", SpectacularSwaggerView.as_view(url_name="api:schema"), name="docs"),
    path("", include("evals.api.views")),
]

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/setup/", accounts.set_up, name="set_up"),
    path("admin/join/", accounts.join, name="join"),
    path("admin/login/link/", accounts.login_link, name="login_link"),
    path("admin/sso/", sign_in.start, name="sso_start"),
    path("admin/sso/callback/", sign_in.callback, name="sso_callback"),
    path("admin/sso/link/", admin.site.admin_view(sign_in.link), name="sso_link"),
    path("admin/", admin.site.urls),
    path("api/v1/", include((api, "api"))),
    # An exporter adds /v1/traces to OTEL_EXPORTER_OTLP_ENDPOINT, which may be the site's address or the API's.
    path("v1/traces", TracesView.as_view(schema=None)),
    path("api/v1/v1/traces", TracesView.as_view(schema=None)),
    re_path("^api/", no_route),
]
