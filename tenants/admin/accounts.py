"""The pages about accounts: setting up, joining by invitation, and the superuser's lists of namespaces and users."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.forms import SetPasswordForm, UserCreationForm
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.cache import never_cache

from core.errors import Refused
from tenants import accounts, groups, login_links
from tenants.accounts import memberships
from tenants.admin import sign_in
from tenants.admin.access import AuditEventAdmin
from tenants.admin.base import AccessList, actor_of, dress, posted
from tenants.admin.edits import merged_form
from tenants.identities import Purpose
from tenants.models import Namespace
from tenants.roles import Role

PASSWORD_HELP = "At least 8 characters, and not a common one."


class AccountForm(UserCreationForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["username"].help_text = "An email address will do."
        self.fields["password1"].help_text = PASSWORD_HELP
        self.fields["password2"].help_text = ""


def _by_link(view: Callable[[HttpRequest, str], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Passes the view its link's token. The token is in the query string, which Django keeps out of its log."""

    @never_cache
    @wraps(view)
    def opened(request: HttpRequest) -> HttpResponse:
        try:
            return view(request, request.GET.get("token", ""))
        except Refused as error:
            return render(request, "tenants/dead_link.html", {"reason": str(error)}, status=404)

    return opened


@_by_link
def set_up(request: HttpRequest, token: str) -> HttpResponse:
    accounts.check_first_admin_token(token)
    if _chose_sso(request):
        return sign_in.to_provider(request, Purpose(first_admin=token))
    page = {"title": "Create the first admin", "intro": "This account will manage every namespace and user."}
    if not settings.PLANARA_PASSWORDS:
        return _page(request, None, verb="Continue", **page)
    if not (form := AccountForm(request.POST or None)).is_valid():
        return _page(request, form, verb="Continue", submit="Create the account", **page)
    user = form.save(commit=False)
    accounts.create_first_admin(token=token, user=user)
    _log_in(request, user)
    return redirect("admin:index")


@_by_link
def join(request: HttpRequest, token: str) -> HttpResponse:
    invitation = accounts.find_invitation(token)
    namespace, role = invitation.namespace, Role(invitation.role)
    page = {"title": f"Join {namespace}", "intro": f"{invitation.invited_by} invites you as {role.with_article}."}
    home = reverse("admin:index", query={"namespace": namespace.slug})
    if _chose_sso(request):
        return sign_in.to_provider(request, Purpose(next=home, invitation=token))
    if isinstance(request.user, User):
        if request.method != "POST":
            return _page(request, None, submit=f"Join as {request.user}", **page)
        accounts.accept_invitation(token=token, user=request.user)
    elif not settings.PLANARA_PASSWORDS:
        return _page(request, None, verb="Join", **page)
    else:
        if not (form := AccountForm(request.POST or None)).is_valid():
            login_url = reverse("admin:login", query={"next": request.get_full_path()})
            return _page(request, form, verb="Join", submit="Create an account and join", login_url=login_url, **page)
        user = form.save(commit=False)
        accounts.accept_invitation(token=token, user=user)
        _log_in(request, user)
    return redirect(home)


@_by_link
def login_link(request: HttpRequest, token: str) -> HttpResponse:
    """It takes a click, or a chat's preview of the link would use it up."""
    user = login_links.user_of(token)
    if request.method != "POST":
        return _page(request, None, title="Log in", intro="This link works once.", submit=f"Log in as {user}")
    sign_in.start_session(request, login_links.use_link(token))
    return redirect("admin:index")


def _chose_sso(request: HttpRequest) -> bool:
    return bool(settings.PLANARA_OIDC_ISSUER) and "sso" in request.POST


def _log_in(request: HttpRequest, user: User) -> None:
    login(request, user, backend="django.contrib.auth.backends.ModelBackend")


def _page(request: HttpRequest, form: AccountForm | None, **context: Any) -> HttpResponse:
    page = {**admin.site.each_context(request), "form": form and dress(form), **context}
    return render(request, "tenants/joining.html", page)


class NamespaceForm(forms.ModelForm):
    class Meta:
        model = Namespace
        fields = ["name", "slug", "is_active", "monthly_token_cap", "daily_screening_budget"]
        help_texts = {"slug": "Its name in commands and files, such as acme. It can't be changed later."}
        widgets = {"monthly_token_cap": forms.NumberInput, "daily_screening_budget": forms.NumberInput}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["slug"].disabled = self.instance.pk is not None
        stored = groups.mapping_of(self.instance) if self.instance.pk else {}
        for role in reversed(Role) if settings.PLANARA_OIDC_ISSUER or stored else ():
            self.fields[f"{role.name.lower()}_groups"] = forms.CharField(
                required=False,
                initial="\n".join(group for group in stored if stored[group] == role),
                widget=forms.Textarea(attrs={"rows": 2}),
                help_text=f"Single sign-on makes their members {role.label.lower()}s here. One group a line.",
            )

    def clean(self) -> None:
        super().clean()
        self.mapping: dict[str, Role] = {}
        for role in Role:
            name = f"{role.name.lower()}_groups"
            for group in filter(None, map(str.strip, self.cleaned_data.get(name, "").splitlines())):
                if len(group) > groups.LONGEST_GROUP:
                    self.add_error(name, f"A group's name has at most {groups.LONGEST_GROUP} characters.")
                elif self.mapping.setdefault(group, role) != role:
                    self.add_error(name, f"“{group}” is listed for two roles. Keep one.")

    @transaction.atomic
    def store(self, actor: str) -> None:
        accounts.save_namespace(namespace=self.instance, actor=actor)
        groups.save_mapping(namespace=self.instance, mapping=self.mapping, actor=actor)

    def clean_slug(self) -> str:
        if not (slug := str(self.cleaned_data["slug"]))[0].isalnum():
            raise forms.ValidationError("Start it with a letter or a digit.")
        return slug


class UserForm(forms.ModelForm):
    """The username can't be edited, because the audit trail refers to it."""

    class Meta:
        model = User
        fields = ["is_active", "is_superuser"]
        labels = {"is_superuser": "Superuser"}
        help_texts = {
            "is_active": "An account that isn't active can't log in.",
            "is_superuser": "Manages namespaces and users, and is an admin of every namespace.",
        }


class SuperuserList(AccessList):
    def has_view_permission(self, request: Any, obj: Any = None) -> bool:
        return bool(request.user.is_superuser)

    has_write_permission = has_view_permission


class InstallationEventAdmin(AuditEventAdmin):
    intro = "Who decided what about accounts, namespaces and the installation, newest first. Times are UTC."

    def has_view_permission(self, request: Any, obj: Any = None) -> bool:
        return bool(request.user.is_superuser)


class NamespaceAdmin(SuperuserList):
    intro = "A namespace holds one assistant's queries, runs and members, apart from all others."
    add_label = "Create a namespace"
    list_display = ["name", "slug", "is_active", "monthly_token_cap", "created_at", "changes"]
    search_fields = ["name", "slug"]

    @admin.display(description="")
    def changes(self, namespace: Namespace) -> str:
        return self.links(namespace, change="Edit")

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if not (form := NamespaceForm(posted(request))).is_valid():
            return self.ask(request, form, "Create a namespace", submit="Create")
        form.store(actor_of(request))
        return redirect(reverse("admin:index", query={"namespace": form.instance.slug}))

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        namespace = self.row(request, object_id)
        if not (form := merged_form(request, lambda data: NamespaceForm(data, instance=namespace))).is_valid():
            return self.ask(request, form, f"Edit {form.instance.slug}")
        form.store(actor_of(request))
        return self.done(request, f"Saved {form.instance}.")


class UserAdmin(SuperuserList):
    intro = "Every account. To let one into a namespace, add it on that namespace's Members page."
    add_label = "Create a user"
    list_display = ["username", "is_active", "is_superuser", "logs_in_with", "last_login", "changes"]
    list_select_related = ["identity"]
    search_fields = ["username"]
    ordering = ["username"]

    def logs_in_with(self, user: User) -> str:
        if hasattr(user, "identity"):
            return "Single sign-on"
        return "Password" if settings.PLANARA_PASSWORDS and user.has_usable_password() else "Only a login link"

    @admin.display(description="")
    def changes(self, user: User) -> str:
        pages = {"password": "Set password"} if settings.PLANARA_PASSWORDS else {}
        return self.links(user, change="Edit", **pages, **({"unlink": "Unlink"} if hasattr(user, "identity") else {}))

    def get_urls(self) -> list[Any]:
        return [
            path("<object_id>/password/", self.password_view, name="auth_user_password"),
            path("<object_id>/unlink/", self.unlink_view, name="auth_user_unlink"),
            *super().get_urls(),
        ]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return settings.PLANARA_PASSWORDS and super().has_add_permission(request)

    def lookup_allowed(self, lookup: str, value: Any, request: Any = None) -> bool:
        """A filter on the password's hash would reveal the hash, letter by letter."""
        return not lookup.startswith("password") and super().lookup_allowed(lookup, value, request)

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        accounts.require_passwords()
        if not (form := AccountForm(posted(request))).is_valid():
            return self.ask(request, form, "Create a user", submit="Create")
        accounts.create_user(user=(user := form.save(commit=False)), actor=actor_of(request))
        return self.done(request, f"Created {user}.")

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        user = self.row(request, object_id)
        if not (form := merged_form(request, lambda data: UserForm(data, instance=user))).is_valid():
            roles = [f"{one.get_role_display()} of {one.namespace}." for one in memberships(user)]
            facts = roles or ["A member of no namespace."]
            if identity := getattr(user, "identity", None):
                facts.append(
                    f"Signs in as {identity}. Groups at the latest sign-in: {', '.join(identity.groups) or 'none'}."
                )
                facts += ["A superuser through a group, which each sign-in checks."] * identity.gave_superuser
            return self.ask(request, form, f"Edit {user}", intro=" ".join(facts))
        accounts.change_user(user=user, changed=form.changed_data, actor=actor_of(request))
        to_the_list = self.done(request, f"Saved {user}.")
        return redirect("admin:index") if user == request.user else to_the_list

    def password_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        accounts.require_passwords()
        user = self.row(request, object_id)
        form = SetPasswordForm(user, posted(request))
        form.fields["new_password1"].help_text, form.fields["new_password2"].help_text = PASSWORD_HELP, ""
        if not form.is_valid():
            unlinked = " Single sign-on is unlinked, and the roles that groups gave go." * hasattr(user, "identity")
            intro = f"They are logged out everywhere else.{unlinked}"
            return self.ask(request, form, f"Set a password for {user}", intro=intro)
        accounts.set_password(user=user, password=form.cleaned_data["new_password1"], actor=actor_of(request))
        update_session_auth_hash(request, user)
        return self.done(request, f"Set the password of {user}.")

    def unlink_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        user = self.row(request, object_id)
        if request.method != "POST":
            intro = (
                "They are logged out, and lose the roles that groups gave. Their next sign-in can make a new account. "
                "To keep them out, deactivate the account instead."
            )
            return self.ask(request, None, f"Unlink {user} from single sign-on?", intro=intro, submit="Unlink")
        accounts.unlink(user=user, actor=actor_of(request))
        return self.done(request, f"Unlinked {user}.")
