"""The pages about accounts: setting up, joining by invitation, and the superuser's lists of namespaces and users."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.forms import SetPasswordForm, UserCreationForm
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.cache import never_cache

from core.errors import Refused
from tenants import accounts
from tenants.accounts import memberships
from tenants.admin.base import AccessList, actor_of, dress, posted
from tenants.admin.edits import merged_form
from tenants.models import Namespace
from tenants.roles import Role

PASSWORD_HELP = "At least 8 characters, and not a common one."


class AccountForm(UserCreationForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["username"].help_text = "Your email address will do."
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
    form = AccountForm(request.POST or None)
    if not form.is_valid():
        intro = "This account will manage every namespace and user."
        return _page(request, form, title="Create the first admin", intro=intro, submit="Create the account")
    user = form.save(commit=False)
    accounts.create_first_admin(token=token, user=user)
    _log_in(request, user)
    return redirect("admin:index")


@_by_link
def join(request: HttpRequest, token: str) -> HttpResponse:
    invitation = accounts.find_invitation(token)
    namespace, role = invitation.namespace, Role(invitation.role)
    page = {"title": f"Join {namespace}", "intro": f"{invitation.invited_by} invites you as {role.label.lower()}."}
    if isinstance(request.user, User):
        if request.method != "POST":
            return _page(request, None, submit=f"Join as {request.user}", **page)
        accounts.accept_invitation(token=token, user=request.user)
    else:
        if not (form := AccountForm(request.POST or None)).is_valid():
            login_url = reverse("admin:login", query={"next": request.get_full_path()})
            return _page(request, form, submit="Create an account and join", login_url=login_url, **page)
        user = form.save(commit=False)
        accounts.accept_invitation(token=token, user=user)
        _log_in(request, user)
    return redirect(reverse("admin:index", query={"namespace": namespace.slug}))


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
        accounts.save_namespace(namespace=form.instance, actor=actor_of(request))
        return redirect(reverse("admin:index", query={"namespace": form.instance.slug}))

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        namespace = self.row(request, object_id)
        if not (form := merged_form(request, lambda data: NamespaceForm(data, instance=namespace))).is_valid():
            return self.ask(request, form, f"Edit {form.instance.slug}")
        accounts.save_namespace(namespace=form.instance, actor=actor_of(request))
        return self.done(request, f"Saved {form.instance}.")


class UserAdmin(SuperuserList):
    intro = "Every account. To let one into a namespace, add it on that namespace's Members page."
    add_label = "Create a user"
    list_display = ["username", "is_active", "is_superuser", "last_login", "changes"]
    search_fields = ["username"]
    ordering = ["username"]

    @admin.display(description="")
    def changes(self, user: User) -> str:
        return self.links(user, change="Edit", password="Set password")

    def get_urls(self) -> list[Any]:
        return [path("<object_id>/password/", self.password_view, name="auth_user_password"), *super().get_urls()]

    def lookup_allowed(self, lookup: str, value: Any, request: Any = None) -> bool:
        """A filter on the password's hash would reveal the hash, letter by letter."""
        return not lookup.startswith("password") and super().lookup_allowed(lookup, value, request)

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if not (form := AccountForm(posted(request))).is_valid():
            return self.ask(request, form, "Create a user", submit="Create")
        return self.done(request, f"Created {form.save()}.")

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        user = self.row(request, object_id)
        if not (form := merged_form(request, lambda data: UserForm(data, instance=user))).is_valid():
            roles = [f"{one.get_role_display()} of {one.namespace}." for one in memberships(user)]
            return self.ask(request, form, f"Edit {user}", intro=" ".join(roles) or "A member of no namespace.")
        accounts.change_user(user=user, changed=form.changed_data, actor=actor_of(request))
        to_the_list = self.done(request, f"Saved {user}.")
        return redirect("admin:index") if user == request.user else to_the_list

    def password_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        user = self.row(request, object_id)
        form = SetPasswordForm(user, posted(request))
        form.fields["new_password1"].help_text, form.fields["new_password2"].help_text = PASSWORD_HELP, ""
        if not form.is_valid():
            return self.ask(request, form, f"Set a password for {user}", intro="They are logged out everywhere else.")
        accounts.set_password(user=user, password=form.cleaned_data["new_password1"], actor=actor_of(request))
        update_session_auth_hash(request, user)
        return self.done(request, f"Set the password of {user}.")
