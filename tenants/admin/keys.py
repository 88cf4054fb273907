"""The pages of a namespace's API keys."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpResponse
from django.urls import reverse
from django.utils.formats import date_format

from tenants import keys
from tenants.admin.base import actor_of
from tenants.admin.lists import AccessList, posted
from tenants.models import ApiKey
from tenants.roles import Scope


class KeyForm(forms.Form):
    name = forms.CharField(max_length=200, help_text="What will use it, such as “CI” or “Technician app”.")
    scopes = forms.MultipleChoiceField(
        label="It may",
        choices=Scope.choices,
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one."},
    )


class ApiKeyAdmin(AccessList):
    intro = "A key lets a program use this namespace through the HTTP API, as far as its scopes allow."
    add_label = "Create a key"
    list_display = ["name", "prefix", "granted", "created_by", "created_at", "used_at", "state"]

    @admin.display(description="scopes")
    def granted(self, key: ApiKey) -> str:
        return "all" if set(key.scopes) == set(Scope) else ", ".join(key.scopes)

    @admin.display(description="")
    def state(self, key: ApiKey) -> str:
        return f"Revoked on {date_format(key.revoked_at)}" if key.revoked_at else self.links(key, delete="Revoke")

    def changelist_view(self, request: Any, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(request, {"links": {"API reference": reverse("api:docs")}})

    def add_view(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        if not (form := KeyForm(posted(request))).is_valid():
            return self.ask(request, form, "Create an API key", submit="Create")
        key = keys.create_key(namespace=request.namespace, actor=actor_of(request), **form.cleaned_data)
        return self.show_once(request, "The key is ready", key, "Send it in the header “Authorization: Bearer KEY”.")

    def delete_view(self, request: Any, object_id: str, extra_context: Any = None) -> HttpResponse:
        key = self.row(request, object_id)
        if request.method != "POST":
            intro = "Whatever uses it is refused from now on. This can't be undone."
            return self.ask(request, None, f"Revoke the key “{key}”?", intro=intro, submit="Revoke")
        keys.revoke_key(key=key, actor=actor_of(request))
        return self.done(request, f"Revoked the key “{key}”.")
