"""The pages about access to a namespace: members, invitations, API keys, the audit trail and token use."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.formats import date_format
from django.utils.html import format_html

from tenants import accounts, keys
from tenants.admin.base import AccessList, actor_of, posted
from tenants.models import ApiKey, AuditEvent, Invitation, Member, TokenUse
from tenants.roles import ROLE_HELP, Role, Scope
from tenants.token_use import used_this_month


class RoleForm(forms.Form):
    role = forms.TypedChoiceField(choices=Role.choices, coerce=lambda value: Role(int(value)), help_text=ROLE_HELP)


class MemberForm(RoleForm):
    user = forms.ModelChoiceField(User.objects.filter(is_active=True).order_by("username"))
    field_order = ["user"]


class InvitationForm(RoleForm):
    name = forms.CharField(label="For", max_length=200, help_text="A name or address, to tell invitations apart.")
    field_order = ["name"]


class MemberAdmin(AccessList):
    intro = "The people who can open this namespace. Superusers can open every namespace."
    add_label = "Invite someone"
    list_display = ["name", "role", "given_by", "joined_at", "changes"]
    list_select_related = ["user"]
    search_fields = ["user__username"]
    ordering = ["user__username"]

    @admin.display(ordering="user__username")
    def name(self, member: Member) -> str:
        return str(member) if member.user.is_active else f"{member} (deactivated)"

    @admin.display(description="given")
    def given_by(self, member: Member) -> str:
        if member.group_role is None:
            return "By hand"
        both = (
            member.given_role and f"{Role(member.group_role).label} by a group, {Role(member.given_role).label.lower()}"
        )
        return f"{both} by hand" if both else "By a group"

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        return [name for name in self.list_display if name != "given_by" or settings.PLANARA_OIDC_ISSUER]

    @admin.display(description="")
    def changes(self, member: Member) -> str:
        return self.links(member, change="Change role", delete="Remove")

    def changelist_view(self, request: Any, extra_context: Any = None) -> HttpResponse:
        links = {"Add an existing user": self.url("add")} if self.has_add_permission(request) else {}
        return super().changelist_view(request, {"links": links, "main_link": reverse("admin:tenants_invitation_add")})

    def has_add_permission(self, request: Any) -> bool:
        """Only a superuser may, because the form lists every account."""
        return bool(request.user.is_superuser)

    def add_view(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        if not (form := MemberForm(posted(request))).is_valid():
            return self.ask(request, form, f"Add a user to {request.namespace}", submit="Add")
        accounts.add_member(namespace=request.namespace, actor=actor_of(request), **form.cleaned_data)
        return self.done(request, f"Added {form.cleaned_data['user']}.")

    def change_view(self, request: Any, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        member = self.row(request, object_id)
        if not (form := RoleForm(posted(request), initial={"role": member.given_role or member.role})).is_valid():
            intro = ""
            if member.group_role:
                intro = (
                    f"A group makes them {Role(member.group_role).with_article}. The higher role counts, "
                    "and the one that you give here stays when they leave the group."
                )
            return self.ask(request, form, f"Change the role of {member}", intro=intro)
        accounts.change_role(member=member, role=form.cleaned_data["role"], actor=actor_of(request))
        return self._after(request, member, f"Saved the role of {member}.")

    def delete_view(self, request: Any, object_id: str, extra_context: Any = None) -> HttpResponse:
        member = self.row(request, object_id)
        if request.method != "POST":
            intro = "They lose this namespace at once, and keep their account. API keys that they made go on working."
            if member.group_role:
                intro += " While they are in a group with a role here, their next sign-in adds them again."
            return self.ask(request, None, f"Remove {member}?", intro=intro, submit="Remove")
        accounts.remove_member(member=member, actor=actor_of(request))
        return self._after(request, member, f"Removed {member}.")

    def _after(self, request: Any, member: Member, message: str) -> HttpResponse:
        to_the_list = self.done(request, message)
        # People who changed their own membership may no longer see the list.
        return redirect("admin:index") if member.user == request.user else to_the_list


class InvitationAdmin(AccessList):
    intro = f"An invitation is a link that makes one person a member, within {accounts.INVITATION_LIFETIME.days} days."
    add_label = "Invite someone"
    list_display = ["name", "role", "invited_by", "expires_at", "changes"]

    @admin.display(description="")
    def changes(self, invitation: Invitation) -> str:
        return self.links(invitation, delete="Withdraw")

    def add_view(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        if not (form := InvitationForm(posted(request))).is_valid():
            return self.ask(request, form, f"Invite someone to {request.namespace}", submit="Create the link")
        token = accounts.invite(namespace=request.namespace, actor=actor_of(request), **form.cleaned_data)
        link = request.build_absolute_uri(reverse("join", query={"token": token}))
        intro = f"Send this link to {form.cleaned_data['name']}. Whoever opens it first can join."
        return self.show_once(request, "The invitation is ready", link, intro)

    def delete_view(self, request: Any, object_id: str, extra_context: Any = None) -> HttpResponse:
        invitation = self.row(request, object_id)
        if request.method != "POST":
            title = f"Withdraw the invitation for {invitation}?"
            return self.ask(request, None, title, intro="Its link stops working.", submit="Withdraw")
        accounts.withdraw_invitation(invitation=invitation, actor=actor_of(request))
        return self.done(request, "Withdrew the invitation.")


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


class ReadOnlyList(AccessList):
    def has_write_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class AuditEventAdmin(ReadOnlyList):
    intro = "Who decided what, newest first. Times are UTC. Nothing here can be edited."
    list_display = ["when", "actor", "what", "details"]
    list_filter = ["action", "actor", "at"]
    search_fields = ["summary", "actor"]

    @admin.display(ordering="at")
    def when(self, event: AuditEvent) -> str:
        return format_html('<span class="whitespace-nowrap">{}</span>', date_format(event.at, "j M Y, H:i:s"))

    @admin.display(description="action", ordering="action")
    def what(self, event: AuditEvent) -> str:
        return format_html('<span class="pl-badge">{}</span>', event.action.replace("_", " ").replace(".", " "))

    def details(self, event: AuditEvent) -> str:
        return format_html('<span class="pl-text">{}</span>', event.summary)


class TokenUseAdmin(ReadOnlyList):
    list_display = ["period", "purpose", "model", "calls", "amount"]

    @admin.display(description="month", ordering="month")
    def period(self, use: TokenUse) -> str:
        return f"{use.month:%B %Y}"

    @admin.display(description="tokens", ordering="tokens")
    def amount(self, use: TokenUse) -> str:
        return f"{use.tokens:,}"

    def changelist_view(self, request: Any, extra_context: Any = None) -> HttpResponse:
        cap = request.namespace.monthly_token_cap
        limit = "There is no cap; a superuser can set one." if cap is None else f"The cap is {cap:,}."
        intro = f"The chat model has used {used_this_month():,} tokens for this namespace this month. {limit}"
        return super().changelist_view(request, {"intro": intro})
