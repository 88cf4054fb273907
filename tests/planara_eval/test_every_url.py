"""Walks the whole URLconf, so that a new page is covered without being listed."""

import re
from collections import Counter
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass

import pytest
from django.apps import apps
from django.contrib import admin
from django.contrib.auth.models import User
from django.db import connection, transaction
from django.test import Client

from evals.targets.store import save_target
from integrations.channels.store import ChannelSettings, save_channel
from integrations.models import Channel
from tenants.models import Namespace, Owned
from tenants.roles import Role, Scope
from tenants.scoping import across_namespaces, within
from tenants.secrets import SealedField
from tests.support import samples
from tests.support.api import client_with, new_key
from tests.support.assistant import ScriptedAssistant
from tests.support.people import logged_in, member
from tests.support.routes import routes

HTML = "<kbd onclick=x>"
SECRET = "Zx81hush7Qw93LmT55"
# All that opens without an account or a key.
PUBLIC = {"/admin/login/", "/api/v1/schema", "/api/v1/docs"}
# What a viewer may post to: their own account, and pages that take no form.
OWN = {"login", "logout", "password_change", "password_change_done", "index", "app_list", "search", "jsi18n"}
WRITE = re.compile(r'\s*(INSERT INTO|UPDATE|DELETE FROM) (?!"django_session"|"tenants_apikey" SET "uses")')

pytestmark = pytest.mark.usefixtures("embeddings")


@dataclass
class Visit:
    address: str
    reply: object
    text: str
    sql: list

    @property
    def status(self):
        return self.reply.status_code

    @property
    def rows(self):
        """How many a list says that it has."""
        if self.reply.get("Content-Type") == "application/json":
            return self.reply.json().get("count")
        listing = (getattr(self.reply, "context_data", None) or {}).get("cl")
        return listing and (listing.result_count, listing.full_result_count)


def visit(client, address, method="get", data=None):
    """It leaves nothing changed."""
    sql, cookies = [], deepcopy(client.cookies)

    def note(execute, statement, *rest):
        sql.append(statement)
        return execute(statement, *rest)

    client.raise_request_exception = False
    with transaction.atomic():
        with connection.execute_wrapper(note):
            reply = getattr(client, method)(address, data)
            text = reply.getvalue().decode(errors="replace")
        transaction.set_rollback(True)
    client.cookies = cookies
    return Visit(f"{method.upper()} {address}", reply, text, sql)


@contextmanager
def no_faults():
    """Gathers them, so that one run names every page at fault."""
    faults = []

    def check(holds, seen, fault):
        if seen.status == 500:
            faults.append(f"{seen.address} crashes: {seen.reply.exc_info and seen.reply.exc_info[1]!r}")
        elif not holds:
            faults.append(f"{seen.address} ({seen.status}) {fault}")

    yield check
    assert not faults, "\n".join(dict.fromkeys(faults))


@pytest.fixture
def acme(db, serve):
    """Not in scope, as for a real request."""
    namespace = Namespace.objects.create(slug="acme", name=f"Acme {HTML}")
    samples.populate(namespace, f"{HTML}ours")
    plant_secrets(namespace, f"{serve(ScriptedAssistant().handle)}/?key={SECRET}")
    return namespace


def people(namespace, role):
    """The client for each route: a member of this role, or a key that may do as much."""
    person = logged_in(member(namespace, role))
    program = client_with(new_key(namespace, *(Scope if role == Role.ADMIN else [Scope.READ])))
    return lambda route: program if route.is_api else person


def plant_secrets(namespace, url):
    with within(namespace):
        target = {"url": url, "headers": {"Authorization": f"Bearer {SECRET}"}}
        for name in ("default", "staging-0"):
            save_target(namespace=namespace, name=name, settings=target, actor="test")
        for channel in Channel.objects.all():
            save_channel(
                channel=channel, settings=ChannelSettings(kind="webhook", name=channel.name, url=url), actor="test"
            )


def stored_secrets():
    secrets = {SECRET, *User.objects.exclude(password="").values_list("password", flat=True)}
    with across_namespaces():
        for model in apps.get_models():
            for field in model._meta.fields:
                if isinstance(field, SealedField) or (model._meta.app_label, field.name) == ("tenants", "digest"):
                    secrets.update(model.objects.values_list(field.name, flat=True))
    return secrets - {"", None}


def autocompletes():
    for model in apps.get_models():
        for field in model._meta.fields:
            if field.is_relation and admin.site.is_registered(field.related_model):
                app, name = model._meta.app_label, model._meta.model_name
                yield f"/admin/autocomplete/?app_label={app}&model_name={name}&field_name={field.name}"


def test_strangers_get_nothing(acme, outsider):
    rival = people(outsider, Role.ADMIN)
    homeless = logged_in(User.objects.create(username="homeless"))
    with no_faults() as check:
        for route in routes():
            address = route.address(acme)
            for method in ("get", "post"):
                seen = visit(Client(), address, method)
                shut = seen.status in (401, 404) or seen.reply.get("Location", "").startswith("/admin/login/")
                check(shut or address in PUBLIC or route.name == "logout", seen, "is open to anyone")
                if route.names_a_row:
                    seen = visit(rival(route), address, method)
                    check(seen.status in (403, 404, 405), seen, "is open to another namespace")
            # The rival's own pages are empty, which each must be able to show.
            for client in (rival(route), homeless):
                seen = visit(client, address)
                check("onclick=x" not in seen.text, seen, "shows another namespace's text")
            if not route.is_api:
                seen = visit(rival(route), f"{address}?namespace=acme")
                check(seen.status == 404, seen, "lets an outsider switch to the namespace")
        for address in autocompletes():
            seen = visit(rival(next(route for route in routes() if not route.is_api)), address)
            check("onclick=x" not in seen.text and "acme" not in seen.text, seen, "offers another namespace's rows")


def test_a_viewer_changes_nothing(acme):
    viewer = people(acme, Role.VIEWER)
    with no_faults() as check:
        for route in routes():
            address, is_list = route.address(acme), route.name.endswith("_changelist")
            posts = [visit(viewer(route), address, "post")]
            if is_list and issubclass(route.model, Owned):
                with within(acme):
                    chosen = [str(pk) for pk in route.model.objects.values_list("pk", flat=True)]
                for action in admin.site.get_model_admin(route.model).actions or ():
                    form = {"action": getattr(action, "__name__", action), "_selected_action": chosen, "index": 0}
                    posts.append(visit(viewer(route), address, "post", form))
            check(is_list or route.name in OWN or posts[0].status != 200, posts[0], "takes a viewer's form")
            for seen in [*posts, visit(viewer(route), address)]:
                check(not any(WRITE.match(statement) for statement in seen.sql), seen, "writes for a viewer")
                check(HTML not in seen.text or "html" not in seen.reply["Content-Type"], seen, "runs users' HTML")


def test_pages_show_only_their_own_namespace_as_text_in_a_constant_number_of_queries(acme, outsider, superuser):
    secrets, own, root = stored_secrets(), people(acme, Role.ADMIN), logged_in(superuser)
    shared = [route for route in routes() if route.model and not issubclass(route.model, Owned)]
    addresses = {route: route.address(acme) for route in routes()}

    def walk(chosen):
        return {route: visit(root if route in shared else own(route), addresses[route]) for route in chosen}

    before = walk(addresses)
    samples.populate(outsider, "theirmark")
    beside_a_rival = walk(addresses)
    samples.populate(acme, f"{HTML}more")
    grown = walk(route for route, seen in before.items() if seen.status == 200 and not route.names_a_row)

    with no_faults() as check:
        for route, seen in beside_a_rival.items():
            is_page = "html" in seen.reply.get("Content-Type", "")
            check(not (is_page and HTML in seen.text), seen, "runs users' HTML")
            check(not any(secret in seen.text for secret in secrets), seen, "shows a secret")
            check(seen.status < 400 or not route.name.endswith("_changelist"), seen, "is shut to an admin")
            if route in shared:
                refused = visit(own(route), addresses[route])
                check(refused.status == 403, refused, "is open to someone who is no superuser")
            else:
                check(not re.search("theirmark|Rival", seen.text), seen, "shows another namespace's text")
                check(seen.rows == before[route].rows, seen, "counts another namespace's rows")
        for route, seen in grown.items():
            more = Counter(seen.sql) - Counter(beside_a_rival[route].sql)
            check(
                len(seen.sql) <= len(beside_a_rival[route].sql), seen, f"asks more as rows are added: {str(more)[:300]}"
            )
    assert sum("&lt;kbd onclick=x&gt;ours" in seen.text for seen in before.values()) > 10
