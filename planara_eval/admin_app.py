"""Django's admin with our site. Its pages load with the URLs, so commands don't pay for them."""

from django.contrib.admin.apps import SimpleAdminConfig


class AdminConfig(SimpleAdminConfig):
    default_site = "tenants.admin.site.Site"
