"""The pages that a link opens to someone who may have no account yet."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import admin
from django.contrib.auth import login
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache

from tenants import first_admin, members
from tenants.admin.widgets import dress
from tenants.errors import Refused
from tenants.roles import Role

PASSWORD_HELP = "At least 8 characters, and not a common one."


class AccountForm(UserCreationForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["username"].help_text = "Your email address will do."
        self.fields["password1"].help_text = PASSWORD_HELP
        self.fields["password2"].help_text = ""


def _by_link(view: Callable[[HttpRequest, str], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """The token stands in the query string, which Django keeps out of its log."""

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
    first_admin.check_token(token)
    form = AccountForm(request.POST or None)
    if not form.is_valid():
        intro = "This account will manage every namespace and user."
        return _page(request, form, title="Create the first admin", intro=intro, submit="Create the account")
    user = form.save(commit=False)
    first_admin.create_first_admin(token=token, user=user)
    _log_in(request, user)
    return redirect("admin:index")


@_by_link
def join(request: HttpRequest, token: str) -> HttpResponse:
    invitation = members.find_invitation(token)
    namespace, role = invitation.namespace, Role(invitation.role)
    page = {"title": f"Join {namespace}", "intro": f"{invitation.invited_by} invites you as {role.label.lower()}."}
    if isinstance(request.user, User):
        if request.method != "POST":
            return _page(request, None, submit=f"Join as {request.user}", **page)
        members.accept(token=token, user=request.user)
    else:
        if not (form := AccountForm(request.POST or None)).is_valid():
            login_url = reverse("admin:login", query={"next": request.get_full_path()})
            return _page(request, form, submit="Create an account and join", login_url=login_url, **page)
        user = form.save(commit=False)
        members.accept(token=token, user=user)
        _log_in(request, user)
    return redirect(reverse("admin:index", query={"namespace": namespace.slug}))


def _log_in(request: HttpRequest, user: User) -> None:
    login(request, user, backend="django.contrib.auth.backends.ModelBackend")


def _page(request: HttpRequest, form: AccountForm | None, **context: Any) -> HttpResponse:
    page = {**admin.site.each_context(request), "form": form and dress(form), **context}
    return render(request, "tenants/joining.html", page)
