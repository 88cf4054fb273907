"""Every address of the site. `/healthz` is answered before these, by `planara_eval.health`."""

from django.contrib import admin
from django.urls import URLPattern, URLResolver, include, path, re_path
from django.views.generic import RedirectView

from tenants.admin import joining
from tenants.api.errors import no_route

admin.autodiscover()

api: list[URLPattern | URLResolver] = []

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/setup/", joining.set_up, name="set_up"),
    path("admin/", admin.site.urls),
    path("api/v1/", include((api, "api"))),
    re_path("^api/", no_route),
]
