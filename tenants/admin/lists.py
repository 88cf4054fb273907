"""The base of the lists about access: for admins only, with one small page for each change."""

from typing import Any

from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html_join

from tenants.admin.base import OwnedAdmin, form_page
from tenants.roles import Role


class AccessList(OwnedAdmin):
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
        """In the reply itself: a redirect would have to keep it in the session."""
        return self.render(request, "tenants/shown_once.html", title=title, secret=secret, intro=intro, back=self.url())

    def links(self, row: Any, **pages: str) -> str:
        places = ((self.url(name, row.pk), text) for name, text in pages.items())
        return format_html_join("", '<a class="pl-link mr-4" href="{}">{}</a>', places)


def posted(request: HttpRequest) -> Any:
    """A form's data. It can be empty, as when every box is cleared."""
    return request.POST if request.method == "POST" else None
