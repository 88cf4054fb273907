"""The admin site: open to every active account, with each page deciding by role."""

from typing import Any

from django.contrib.auth.forms import AuthenticationForm as AnyAccountForm
from django.contrib.auth.models import User
from django.http import HttpRequest
from django.shortcuts import render
from unfold.forms import AuthenticationForm
from unfold.sites import UnfoldAdminSite

from tenants import models
from tenants.admin import access, accounts

# Registered by the site itself: this package is imported while `admin.site` is still being made.
ACCESS_PAGES = {
    models.Member: access.MemberAdmin,
    models.Invitation: access.InvitationAdmin,
    models.ApiKey: access.ApiKeyAdmin,
    models.AuditEvent: access.AuditEventAdmin,
    models.TokenUse: access.TokenUseAdmin,
    models.Namespace: accounts.NamespaceAdmin,
    User: accounts.UserAdmin,
}


class LoginForm(AuthenticationForm):
    error_messages = AnyAccountForm.error_messages

    def confirm_login_allowed(self, user: Any) -> None:
        AnyAccountForm.confirm_login_allowed(self, user)


class Site(UnfoldAdminSite):
    index_title = "Dashboard"

    def __init__(self, name: str = "admin") -> None:
        super().__init__(name)
        self.disable_action("delete_selected")
        for model, page in ACCESS_PAGES.items():
            self.register(model, page)

    def has_permission(self, request: HttpRequest) -> bool:
        return request.user.is_active

    def register(self, model_or_iterable: Any, admin_class: Any = None, **options: Any) -> None:
        """Ignores the admin pages of libraries, which know nothing of namespaces."""
        if hasattr(admin_class, "view_role"):
            super().register(model_or_iterable, admin_class, **options)

    def get_urls(self) -> list[Any]:
        # Django's "view on site" reads any row of any model by its id.
        return [url for url in super().get_urls() if getattr(url, "name", "") != "view_on_site"]

    def get_log_entries(self, request: HttpRequest) -> Any:
        return super().get_log_entries(request).none()

    def index(self, request: Any, extra_context: dict[str, Any] | None = None) -> Any:
        if request.namespace:
            return super().index(request, extra_context)
        return render(request, "tenants/no_namespace.html", {**self.each_context(request), "title": "Welcome"})
