"""The pages of a namespace's members and invitations."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from tenants import members
from tenants.admin.base import actor_of
from tenants.admin.lists import AccessList, posted
from tenants.models import Invitation, Member
from tenants.roles import ROLE_HELP, Role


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
    list_display = ["name", "role", "joined_at", "changes"]
    list_select_related = ["user"]
    search_fields = ["user__username"]
    ordering = ["user__username"]

    @admin.display(ordering="user__username")
    def name(self, member: Member) -> str:
        return str(member) if member.user.is_active else f"{member} (deactivated)"

    @admin.display(description="")
    def changes(self, member: Member) -> str:
        return self.links(member, change="Change role", delete="Remove")

    def changelist_view(self, request: Any, extra_context: Any = None) -> HttpResponse:
        links = {"Add an existing user": self.url("add")} if self.has_add_permission(request) else {}
        return super().changelist_view(request, {"links": links, "main_link": reverse("admin:tenants_invitation_add")})

    def has_add_permission(self, request: Any) -> bool:
        """The form lists every account."""
        return bool(request.user.is_superuser)

    def add_view(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        if not (form := MemberForm(posted(request))).is_valid():
            return self.ask(request, form, f"Add a user to {request.namespace}", submit="Add")
        members.add_member(namespace=request.namespace, actor=actor_of(request), **form.cleaned_data)
        return self.done(request, f"Added {form.cleaned_data['user']}.")

    def change_view(self, request: Any, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        member = self.row(request, object_id)
        if not (form := RoleForm(posted(request), initial={"role": member.role})).is_valid():
            return self.ask(request, form, f"Change the role of {member}")
        members.change_role(member=member, role=form.cleaned_data["role"], actor=actor_of(request))
        return self._after(request, member, f"Saved the role of {member}.")

    def delete_view(self, request: Any, object_id: str, extra_context: Any = None) -> HttpResponse:
        member = self.row(request, object_id)
        if request.method != "POST":
            intro = "They lose this namespace at once, and keep their account. API keys that they made go on working."
            return self.ask(request, None, f"Remove {member}?", intro=intro, submit="Remove")
        members.remove_member(member=member, actor=actor_of(request))
        return self._after(request, member, f"Removed {member}.")

    def _after(self, request: Any, member: Member, message: str) -> HttpResponse:
        to_the_list = self.done(request, message)
        # They may have just shut themselves out of it.
        return redirect("admin:index") if member.user == request.user else to_the_list


class InvitationAdmin(AccessList):
    intro = f"An invitation is a link that makes one person a member, within {members.INVITATION_LIFETIME.days} days."
    add_label = "Invite someone"
    list_display = ["name", "role", "invited_by", "expires_at", "changes"]

    @admin.display(description="")
    def changes(self, invitation: Invitation) -> str:
        return self.links(invitation, delete="Withdraw")

    def add_view(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        if not (form := InvitationForm(posted(request))).is_valid():
            return self.ask(request, form, f"Invite someone to {request.namespace}", submit="Create the link")
        token = members.invite(namespace=request.namespace, actor=actor_of(request), **form.cleaned_data)
        link = request.build_absolute_uri(reverse("join", query={"token": token}))
        intro = f"Send this link to {form.cleaned_data['name']}. Whoever opens it first can join."
        return self.show_once(request, "The invitation is ready", link, intro)

    def delete_view(self, request: Any, object_id: str, extra_context: Any = None) -> HttpResponse:
        invitation = self.row(request, object_id)
        if request.method != "POST":
            title = f"Withdraw the invitation for {invitation}?"
            return self.ask(request, None, title, intro="Its link stops working.", submit="Withdraw")
        members.withdraw(invitation=invitation, actor=actor_of(request))
        return self.done(request, "Withdrew the invitation.")
