"""Every address of the site. `/healthz` is answered before these, by `planara_eval.health`."""

from django.contrib import admin
from django.urls import URLPattern, URLResolver, include, path
from django.views.generic import RedirectView

admin.autodiscover()

api: list[URLPattern | URLResolver] = []

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/", admin.site.urls),
    path("api/v1/", include((api, "api"))),
]
