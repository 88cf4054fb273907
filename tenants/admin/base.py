"""What every admin page of a namespace shares: role checks, error messages, form pages and links."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.forms import BaseForm
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, HttpResponseNotAllowed
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html_join
from django.utils.http import url_has_allowed_host_and_scheme
from unfold import widgets
from unfold.admin import ModelAdmin

from core.errors import Refused
from tenants.middleware import Request
from tenants.roles import Role
from tenants.scoping import across_namespaces

# These give a plain Django form the admin's look.
WIDGET_CLASSES: dict[type[forms.Widget], Any] = {
    forms.TextInput: widgets.INPUT_CLASSES,
    forms.EmailInput: widgets.INPUT_CLASSES,
    forms.URLInput: widgets.INPUT_CLASSES,
    forms.NumberInput: widgets.INPUT_CLASSES,
    forms.PasswordInput: widgets.INPUT_CLASSES,
    forms.TimeInput: widgets.INPUT_CLASSES,
    forms.Textarea: widgets.TEXTAREA_CLASSES,
    forms.CheckboxInput: widgets.CHECKBOX_CLASSES,
}
WIDGET_REPLACEMENTS: dict[type[forms.Widget], Any] = {
    forms.Select: widgets.UnfoldAdminSelectWidget,
    forms.RadioSelect: widgets.UnfoldAdminRadioSelectWidget,
    forms.CheckboxSelectMultiple: widgets.UnfoldAdminCheckboxSelectMultipleWidget,
    forms.ClearableFileInput: widgets.UnfoldAdminFileFieldWidget,
}

View = Callable[..., Any]


def actor_of(request: HttpRequest) -> str:
    return request.user.get_username()


def has_role(request: HttpRequest, role: Role) -> bool:
    return (getattr(request, "role", None) or 0) >= role


def posted(request: HttpRequest) -> Any:
    """The data to bind a form to. Unlike `request.POST or None`, it also binds a POST with no fields."""
    return request.POST if request.method == "POST" else None


def form_page(
    request: HttpRequest,
    form: BaseForm | None,
    title: str,
    *,
    intro: str = "",
    submit: str = "Save",
    back: str = "",
    template: str = "tenants/form_page.html",
    **context: Any,
) -> TemplateResponse:
    """A page with one form; with none, a confirmation. Its template has the blocks `before`, `buttons`, `after`."""
    request.current_app = admin.site.name
    page = {"form": form and dress(form), "title": title, "intro": intro, "submit": submit, "back": back}
    return TemplateResponse(request, template, {**admin.site.each_context(request), **page, **context})


def dress(form: forms.BaseForm) -> forms.BaseForm:
    for field in form.fields.values():
        plain = field.widget
        if classes := WIDGET_CLASSES.get(type(plain)):
            plain.attrs.setdefault("class", " ".join(classes))
        elif replacement := WIDGET_REPLACEMENTS.get(type(plain)):
            field.widget = replacement(attrs=plain.attrs)
            field.widget.is_required = plain.is_required
            if hasattr(plain, "choices"):
                field.widget.choices = plain.choices
    return form


class OwnedAdmin(ModelAdmin):
    """The base admin of a namespace's rows. An action needs `write_role` unless its `permissions` name "view".

    Nothing can be deleted unless `has_delete_permission` is overridden.
    """

    view_role = Role.VIEWER
    write_role = Role.ADMIN
    list_per_page = 50
    change_list_template = "tenants/list.html"
    # Above the list: a line of explanation, and the words on the button that adds a row.
    list_before_template = "tenants/list_intro.html"
    intro = ""
    add_label = ""

    def page(self, view: View, *, role: Role | None = None, methods: Sequence[str] = ("GET", "POST")) -> View:
        """Wrap a custom URL's view. With no `role`, reading takes `view_role` and posting takes `write_role`."""

        @wraps(view)
        def checked(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
            # A button pressed after the session has ended comes back from the login page as a GET.
            if request.method not in methods:
                return HttpResponseNotAllowed(methods, render_to_string("405.html"))
            if not has_role(request, role or (self.write_role if request.method == "POST" else self.view_role)):
                raise PermissionDenied
            return view(request, *args, **kwargs)

        return self.admin_site.admin_view(checked)

    def route(self, pattern: str, view: View, name: str = "", **options: Any) -> URLPattern:
        """A URL for `page(view, **options)`. Its name, which `url` takes, is the view's own unless one is given."""
        full_name = f"{self.opts.app_label}_{self.opts.model_name}_{name or view.__name__}"
        return path(pattern, self.page(view, **options), name=full_name)

    def render(self, request: HttpRequest, template: str, **context: Any) -> TemplateResponse:
        request.current_app = self.admin_site.name
        return TemplateResponse(
            request, template, {**self.admin_site.each_context(request), "opts": self.opts, **context}
        )

    def row(self, request: HttpRequest, object_id: Any) -> Any:
        if row := self.get_object(request, str(object_id)):
            return row
        raise Http404

    def url(self, name: str = "changelist", *args: Any) -> str:
        return reverse(f"admin:{self.opts.app_label}_{self.opts.model_name}_{name}", args=args)

    @property
    def urls(self) -> list[Any]:
        patterns = self.get_urls()
        for pattern in patterns:
            pattern.callback = self.admin_site.admin_view(self._guarded(pattern.callback))
        return patterns

    def _guarded(self, view: View) -> View:
        @wraps(view)
        def guarded(request: Request, *args: Any, **kwargs: Any) -> HttpResponseBase:
            if "object_id" in kwargs and (elsewhere := self._redirect_to_namespace(request, kwargs["object_id"])):
                return elsewhere
            if not self.has_view_permission(request):
                raise PermissionDenied if request.namespace else Http404
            try:
                return view(request, *args, **kwargs)
            except Refused as error:
                messages.error(request, str(error))
                return redirect(self._after_refusal(request))

        return guarded

    def _redirect_to_namespace(self, request: Request, object_id: Any) -> HttpResponse | None:
        """If the row is in another of the user's namespaces, redirect there. If it is in none of them, give a 404."""
        if not hasattr(self.model, "namespace"):
            return None
        with across_namespaces():
            try:
                rows = self.model.objects.filter(pk=object_id, namespace__in=list(request.namespaces))
                slug = rows.values_list("namespace__slug", flat=True).first()
            except (ValidationError, ValueError):
                raise Http404 from None
        if slug and slug == request.namespace.slug:
            return None
        if not slug or request.method != "GET":
            raise Http404
        parameters = request.GET.copy()
        parameters["namespace"] = slug
        return redirect(f"{request.path}?{parameters.urlencode()}")

    def _after_refusal(self, request: HttpRequest) -> str:
        came_from = request.headers.get("Referer", "")
        if request.method == "POST" and url_has_allowed_host_and_scheme(came_from, request.get_host()):
            return came_from
        return reverse("admin:index") if request.method != "POST" and request.path == self.url() else self.url()

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return has_role(request, self.view_role)

    def has_write_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return has_role(request, self.write_role)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_write_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_write_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def _filter_actions_by_permissions(self, request: HttpRequest, actions: Any) -> list[Any]:
        allowed = super()._filter_actions_by_permissions(request, actions)
        return [one for one in allowed if hasattr(one[0], "allowed_permissions") or self.has_write_permission(request)]

    def save_model(self, request: Any, obj: Any, form: Any, change: bool) -> None:
        if not change and hasattr(self.model, "namespace"):
            obj.namespace = request.namespace
        super().save_model(request, obj, form, change)

    def _get_obj_does_not_exist_redirect(self, request: HttpRequest, opts: Any, object_id: str) -> HttpResponse:
        raise Http404

    # Django's own log belongs to no namespace, so nothing is written to it. The audit trail takes its place.
    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        return redirect(self.url("change", object_id))

    def log_addition(self, *args: Any, **kwargs: Any) -> None:
        pass

    log_change = log_deletions = log_addition


class AccessList(OwnedAdmin):
    """A list for admins only, with one small page for each change."""

    view_role = Role.ADMIN
    list_display_links: Any = None

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        return redirect(self.url())

    def ask(self, request: HttpRequest, form: BaseForm | None, title: str, **context: Any) -> HttpResponse:
        return form_page(request, form, title, back=self.url(), opts=self.opts, **context)

    def done(self, request: HttpRequest, message: str) -> HttpResponse:
        self.message_user(request, message, "success")
        return redirect(self.url())

    def show_once(self, request: HttpRequest, title: str, secret: str, intro: str) -> HttpResponse:
        """Shows the secret with no redirect, which would have to store it in the session."""
        page = self.render(request, "tenants/shown_once.html", title=title, secret=secret, intro=intro, back=self.url())
        page.done_at = self.url()  # type: ignore[attr-defined]
        return page

    def links(self, row: Any, **pages: str) -> str:
        places = ((self.url(name, row.pk), text) for name, text in pages.items())
        return format_html_join("", '<a class="pl-link mr-4 ev-nowrap" href="{}">{}</a>', places)
