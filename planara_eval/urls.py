"""Every address of the site. `/healthz` and `/metrics` are answered before these, by a middleware."""

from django.contrib import admin
from django.urls import URLPattern, URLResolver, include, path, re_path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerView

from diagnosis.fixes.api import FixesView
from knowledge.api.assistant import AssistantView
from knowledge.api.diagnostics import SessionsView, TemplatesView
from knowledge.api.documents import DocumentsView, UploadView
from knowledge.api.search import SearchView
from knowledge.api.tuning import TuningView
from sampling.api.feedback import FeedbackView
from tenants.admin import joining
from tenants.api.errors import no_route

admin.autodiscover()

api: list[URLPattern | URLResolver] = [
    path("documents", DocumentsView.as_view(), name="documents"),
    path("uploads/<int:upload_id>", UploadView.as_view(), name="upload"),
    path("search", SearchView.as_view(), name="search"),
    path("assistant/query", AssistantView.as_view(), name="assistant"),
    path("diagnostic-templates", TemplatesView.as_view(), name="diagnostic-templates"),
    path("diagnostic-sessions", SessionsView.as_view(), name="diagnostic-sessions"),
    path("fixes", FixesView.as_view(), name="fixes"),
    path("tuning", TuningView.as_view(), name="tuning"),
    path("feedback", FeedbackView.as_view(), name="feedback"),
    path("schema", SpectacularJSONAPIView.as_view(), name="schema"),
    path("docs", SpectacularSwaggerView.as_view(url_name="api:schema"), name="docs"),
    path("", include("evals.api.urls")),
]

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/setup/", joining.set_up, name="set_up"),
    path("admin/join/", joining.join, name="join"),
    path("admin/", admin.site.urls),
    path("api/v1/", include((api, "api"))),
    re_path("^api/", no_route),
]
