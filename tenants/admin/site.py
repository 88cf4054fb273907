"""The admin site: open to every active account, with each page deciding by role."""

from typing import Any

from django.conf import settings
from django.contrib.auth.forms import AuthenticationForm as AnyAccountForm
from django.contrib.auth.models import User
from django.http import Http404, HttpRequest
from django.shortcuts import redirect, render
from django.urls import reverse
from unfold.forms import AuthenticationForm
from unfold.sites import UnfoldAdminSite

from tenants import audit, models
from tenants.admin import access, accounts, sign_in

# Registered by the site itself: this package is imported while `admin.site` is still being made.
ACCESS_PAGES = {
    models.Member: access.MemberAdmin,
    models.Invitation: access.InvitationAdmin,
    models.ApiKey: access.ApiKeyAdmin,
    models.AuditEvent: access.AuditEventAdmin,
    models.TokenUse: access.TokenUseAdmin,
    models.Namespace: accounts.NamespaceAdmin,
    models.InstallationEvent: accounts.InstallationEventAdmin,
    User: accounts.UserAdmin,
}


class LoginForm(AuthenticationForm):
    error_messages = AnyAccountForm.error_messages

    def confirm_login_allowed(self, user: Any) -> None:
        AnyAccountForm.confirm_login_allowed(self, user)


def _has_password(user: Any) -> bool:
    return bool(settings.PLANARA_PASSWORDS and user.has_usable_password())


class Site(UnfoldAdminSite):
    index_title = "Dashboard"
    login_template = "tenants/login.html"

    def __init__(self, name: str = "admin") -> None:
        super().__init__(name)
        self.disable_action("delete_selected")
        for model, page in ACCESS_PAGES.items():
            self.register(model, page)

    def has_permission(self, request: HttpRequest) -> bool:
        return request.user.is_active

    def admin_view(self, view: Any, cacheable: bool = False) -> Any:
        return super().admin_view(sign_in.renewing(view), cacheable)

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        context = super().each_context(request)
        context["passwords"] = settings.PLANARA_PASSWORDS
        context["sso_name"] = settings.PLANARA_OIDC_ISSUER and settings.PLANARA_OIDC_NAME
        if sign_in.may_link(request.user):
            pages = {"Change password": "admin:password_change"} if _has_password(request.user) else {}
            pages["Link single sign-on"] = "sso_link"
            context["account_links"] = [{"title": title, "link": reverse(name)} for title, name in pages.items()]
        return context

    def login(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> Any:
        if request.method not in ("GET", "HEAD") and not settings.PLANARA_PASSWORDS:
            return redirect("admin:login")
        return super().login(request, extra_context)

    def password_change(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> Any:
        if not _has_password(request.user):
            raise Http404
        response = super().password_change(request, extra_context)
        if response.status_code == 302:
            summary = f"{request.user} changed their own password."
            audit.record_for_installation(actor=str(request.user), action="account_changed", summary=summary)
        return response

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
