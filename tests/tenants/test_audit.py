import getpass
import inspect
from pathlib import Path
from types import CodeType, ModuleType

import pytest
from django.contrib import admin
from django.contrib.auth.models import User
from django.db import transaction
from django.forms import BaseForm
from django.urls import resolve

from evals.domain.spec import QuerySpec
from evals.queries.store import create_query, edit_query
from tenants import accounts, audit
from tenants.models import AuditEvent, InstallationEvent, Namespace
from tenants.roles import Role
from tests.support import samples
from tests.support.api import client_with, new_key
from tests.support.assistant import command
from tests.support.people import PASSWORD, account, logged_in
from tests.support.routes import routes

ROOT = str(Path(__file__).parents[2])
SHELL = f"shell:{getpass.getuser()}"
# Routes that take a POST and record nothing, by the reason.
EXEMPT = {
    "brings data, and decides nothing": "turns traces /v1/traces /api/v1/v1/traces diagnostic-sessions",
    "changes nothing but a session": "assistant search login logout index app_list "
    "evals_result_changelist evals_run_changelist "
    "integrations_channel_test",
    "only redirects": "tenants_apikey_change tenants_auditevent_change tenants_installationevent_change "
    "tenants_invitation_change tenants_tokenuse_change",
    "queues a task, whose work records it under the one who asked": "diagnosis_fix_apply diagnosis_fix_edit "
    "diagnosis_fix_roll_back knowledge_document_edition",
}


def installation():
    return list(InstallationEvent.objects.order_by("pk").values_list("actor", "summary"))


def latest():
    return AuditEvent.objects.values_list("actor", "summary").first()


def test_accounts_and_superusers_are_recorded_where_only_superusers_read(client, namespace, client_as):
    client.post(accounts.first_admin_link(), account("root"))
    client.post("/admin/auth/user/add/", account("ada"))
    ada = f"/admin/auth/user/{User.objects.get(username='ada').pk}"
    client.post(f"{ada}/change/", {"is_active": "on", "is_superuser": "on"})
    client.post(f"{ada}/change/")
    new = {"old_password": PASSWORD, "new_password1": "anode-shim-77", "new_password2": "anode-shim-77"}
    client.post(f"{ada}/password/", new)
    client.post("/admin/password_change/", new)
    assert installation() == [
        ("root", "Created the account root."),
        ("root", "Made root a superuser: they used the first admin's link."),
        ("root", "Created the account ada."),
        ("root", "Made ada a superuser."),
        ("root", "ada is no longer a superuser."),
        ("root", "Deactivated the account of ada."),
        ("root", "Set a new password for ada."),
        ("root", "root changed their own password."),
    ]
    assert "Made ada a superuser." in client.get("/admin/tenants/installationevent/").text
    assert client_as(Role.ADMIN).get("/admin/tenants/installationevent/").status_code == 403
    assert not AuditEvent.objects.exists()


def test_an_invitation_is_accepted_by_the_one_who_joins(namespace, client):
    token = accounts.invite(namespace=namespace, name="Ada L.", role=Role.ADMIN, actor="boss")
    client.post(f"/admin/join/?token={token}", account("ada"))
    assert latest() == ("ada", "ada accepted the invitation for Ada L. from boss, as an admin.")
    assert installation() == [("ada", "Created the account ada by an invitation to acme.")]


def test_a_run_is_recorded_once_under_whoever_started_it(rig):
    spec = QuerySpec(query="How many bolts?", expected_facts=["3 bolts"], status="golden")
    query = create_query(namespace=rig.namespace, spec=spec, actor="ann")
    assert latest() == ("ann", "Added “How many bolts?” as golden.")
    edit_query(query=query, spec=query.spec.changed(expected_facts=["bolts"]), actor="bo")
    assert latest() == ("bo", "Edited “How many bolts?”: expected facts.")
    command("nightly_eval", "--namespace", "acme")
    program = client_with(new_key(rig.namespace))
    [run] = {program.post("/api/v1/runs", {}, content_type="application/json").json()["id"] for _ in range(2)}
    assert latest() == ("key:test", f"Started run {run}.")
    assert [event.actor for event in AuditEvent.objects.filter(action="run_started")] == ["key:test", SHELL]


def test_commands_are_recorded_under_the_shell_s_user(outsider, monkeypatch):
    monkeypatch.setattr(getpass, "getpass", lambda prompt: PASSWORD)
    command("createsuperuser", "--noinput", "--username", "root", "--email", "root@acme.example")
    command("changepassword", "root")
    command("prune", "--days", "9", "--dry-run")
    command("prune", "--days", "9")
    command("delete_namespace", "--namespace", "rival", "--confirm", "rival")
    assert User.objects.get().check_password(PASSWORD)
    assert installation() == [
        (SHELL, "Created the account root."),
        (SHELL, "Made root a superuser."),
        (SHELL, "Set a new password for root."),
        (SHELL, "Pruned history older than 9 days. Deleted nothing."),
        (SHELL, "Deleted rival and its 0 rows."),
    ]


def names_in(code):
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from names_in(inner)


def leads_to_a_record(starts, owner):
    """Follows the names that each function uses: in its module, in the modules that it names, and on the view."""
    waiting, seen = list(starts), set()
    while waiting:
        found = waiting.pop()
        if inspect.isclass(found) and issubclass(found, BaseForm):
            waiting += vars(found).values()
        function = getattr(found, "__func__", found)
        if not inspect.isfunction(function) or function in seen:
            continue
        if function in (audit.record, audit.record_for_installation):
            return True
        seen.add(function)
        waiting += [cell.cell_contents for cell in function.__closure__ or ()]
        waiting.append(getattr(function, "__wrapped__", None))
        if function.__code__.co_filename.startswith(ROOT) and "site-packages" not in function.__code__.co_filename:
            names = set(names_in(function.__code__))
            used = [function.__globals__[name] for name in names if name in function.__globals__]
            holders = [owner, *(one for one in used if isinstance(one, ModuleType))]
            waiting += used + [inspect.getattr_static(holder, name, None) for holder in holders for name in names]
    return False


def records(route, address):
    view = resolve(address).func
    if api := getattr(view, "cls", None):
        return leads_to_a_record([getattr(api, name, None) for name in ("post", "put", "patch", "delete")], api)
    if not route.model:
        return leads_to_a_record([view], admin.site)
    page = admin.site.get_model_admin(route.model)
    # Django's own views call these.
    saving = ["changeform_view", "save_model"]
    hooks = {"add": saving, "change": saving, "delete": ["delete_model"], "changelist": page.actions}
    called = hooks.get(route.name.rpartition("_")[2]) or ()
    return leads_to_a_record([view, *(getattr(page, one) if isinstance(one, str) else one for one in called)], page)


def takes_a_post(route, address, client):
    if api := getattr(resolve(address).func, "cls", None):
        return any(hasattr(api, name) for name in ("post", "put", "patch", "delete"))
    with transaction.atomic():
        reply = client.post(address)
        transaction.set_rollback(True)
    # Django's lists take a POST even when they have no action, and so do its pages that only redirect.
    is_plain_list = (getattr(reply, "context_data", None) or {}).get("cl") and not reply.context_data["action_form"]
    return not (reply.status_code in (403, 404, 405) or is_plain_list or route.name.endswith("_history"))


@pytest.mark.usefixtures("embeddings")
def test_every_route_that_takes_a_post_leads_to_a_record_or_is_exempt(superuser):
    namespace = Namespace.objects.create(slug="acme", name="Acme")
    samples.populate(namespace, "ours")
    addresses = {route: route.address(namespace) for route in routes()}
    silent = {
        route.name or route.template
        for route, address in addresses.items()
        if not records(route, address) and takes_a_post(route, address, logged_in(superuser))
    }
    assert silent == {name for names in EXEMPT.values() for name in names.split()}, " ".join(sorted(silent))
