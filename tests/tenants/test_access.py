import html
import re

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from tenants.models import ApiKey, AuditEvent, Invitation, Member, Namespace
from tenants.roles import Role
from tenants.scoping import within
from tenants.token_use import count_call
from tests.support.api import client_with
from tests.support.people import PASSWORD, account, logged_in, member

MEMBERS = "/admin/tenants/member/"


@pytest.fixture
def boss(client_as):
    return client_as(Role.ADMIN)


def shown(reply):
    assert "no-store" in reply["Cache-Control"]
    return html.unescape(re.search('id="secret">(.*?)<', reply.text)[1])


def invite(client, role=Role.REVIEWER):
    return shown(client.post("/admin/tenants/invitation/add/", {"name": "Ada", "role": role}))


def roles():
    return dict(Member.objects.values_list("user__username", "role"))


def page_of(namespace, role):
    return f"{MEMBERS}{Member.objects.get(user=member(namespace, role)).pk}"


def with_password(user):
    user.set_password(PASSWORD)
    user.save()
    return {"username": user.username, "password": PASSWORD}


def test_an_invitation_lets_one_person_make_an_account_and_join(boss):
    link, ada = invite(boss), Client()
    assert "Join Acme Marine" in ada.get(link).text
    assert ada.post(link, account("ada"), follow=True).context["request"].role == Role.REVIEWER
    assert Client().post(link, account("eve")).status_code == 404
    assert not User.objects.filter(username="eve").exists()


def test_another_tenants_user_joins_only_by_their_own_act(boss, client_as, outsider):
    link, rival = invite(boss), client_as(Role.ADMIN, outsider)
    assert "already exists" in Client().post(link, account("RIVAL-admin")).text
    assert boss.post(f"{MEMBERS}add/", {"user": member(outsider).pk, "role": 1}).status_code == 403
    assert "Join as rival-admin" in rival.get(link).text
    assert "rival-admin" not in roles()
    rival.post(link)
    assert roles()["rival-admin"] == Role.REVIEWER
    assert boss.post(f"/admin/auth/user/{member(outsider).pk}/password/").status_code == 403


def test_a_member_who_opens_an_invitation_does_not_use_it_up(boss):
    assert "already" in boss.post(invite(boss)).text
    assert (roles(), Invitation.objects.count()) == ({"acme-admin": Role.ADMIN}, 1)


def test_an_invitation_ends_when_it_expires_is_withdrawn_or_its_maker_goes(boss, namespace, superuser):
    root = logged_in(superuser)
    expired, withdrawn = invite(root), invite(root)
    Invitation.objects.filter(pk=Invitation.objects.last().pk).update(expires_at=timezone.now())
    root.post(f"/admin/tenants/invitation/{Invitation.objects.first().pk}/delete/")
    own = invite(boss, Role.ADMIN)
    root.post(f"{MEMBERS}add/", {"user": superuser.pk, "role": Role.ADMIN})
    root.post(f"{page_of(namespace, Role.ADMIN)}/delete/")
    assert [Client().get(link).status_code for link in (expired, withdrawn, own)] == [404] * 3
    assert boss.get(MEMBERS).status_code == 404


def test_the_last_admin_can_neither_leave_nor_step_down(boss, namespace):
    own, viewer = page_of(namespace, Role.ADMIN), page_of(namespace, Role.VIEWER)
    assert "last admin" in boss.post(f"{own}/delete/", follow=True).text
    assert "last admin" in boss.post(f"{own}/change/", {"role": Role.VIEWER}, follow=True).text
    boss.post(f"{viewer}/change/", {"role": Role.ADMIN})
    assert boss.post(f"{own}/change/", {"role": Role.VIEWER}, follow=True).status_code == 200
    assert roles() == {"acme-admin": Role.VIEWER, "acme-viewer": Role.ADMIN}
    assert AuditEvent.objects.first().summary == "Made acme-admin a viewer."


def test_a_key_is_shown_once_and_works_within_its_scopes_until_revoked(boss):
    assert "Choose at least one" in boss.post("/admin/tenants/apikey/add/", {"name": "CI"}).text
    key = shown(boss.post("/admin/tenants/apikey/add/", {"name": "CI", "scopes": ["runs"]}))
    assert key not in boss.get("/admin/tenants/apikey/").text + str(dict(boss.session))
    assert [client_with(key).get(f"/api/v1/{route}").status_code for route in ("runs", "alerts")] == [200, 403]
    boss.post(f"/admin/tenants/apikey/{ApiKey.objects.get().pk}/delete/")
    assert client_with(key).get("/api/v1/runs").status_code == 401
    assert "Revoked the API key “CI”." in boss.get("/admin/tenants/auditevent/?action=key_revoked").text


def test_a_superuser_creates_edits_and_deactivates_a_namespace(superuser):
    root = logged_in(superuser)
    assert "Start it with" in root.post("/admin/tenants/namespace/add/", {"name": "New", "slug": "-x"}).text
    created = root.post("/admin/tenants/namespace/add/", {"name": "New", "slug": "new", "is_active": "on"}, follow=True)
    new = created.context["request"].namespace
    assert "only in letter case" in root.post("/admin/tenants/namespace/add/", {"name": "Twin", "slug": "NEW"}).text
    root.post(f"/admin/tenants/namespace/{new.pk}/change/", {"name": "Old", "slug": "other", "monthly_token_cap": 9})
    assert Namespace.objects.values_list("name", "slug", "is_active").get() == ("Old", "new", False)
    with within(new):
        assert AuditEvent.objects.first().summary == "Changed the namespace: Old, inactive, 9 tokens a month."


def test_a_superuser_manages_accounts_and_the_last_one_stays(superuser, namespace, boss):
    root, user = logged_in(superuser), member(namespace)
    root.post("/admin/auth/user/add/", account("ada"))
    assert User.objects.get(username="ada").check_password(PASSWORD)
    root.post(f"/admin/auth/user/{user.pk}/password/", {"new_password1": PASSWORD, "new_password2": PASSWORD})
    assert boss.get("/admin/").status_code == 302
    assert boss.post("/admin/login/", {"username": "acme-admin", "password": PASSWORD}).status_code == 302
    root.post(f"/admin/auth/user/{user.pk}/change/")
    assert boss.get("/admin/").status_code == 302
    assert AuditEvent.objects.first().summary == "Deactivated the account of acme-admin."
    assert "last superuser" in root.post(f"/admin/auth/user/{superuser.pk}/change/", follow=True).text
    assert root.get("/admin/auth/user/?password__startswith=m").status_code == 400


def test_five_wrong_passwords_lock_that_name_out_from_that_address(namespace, client):
    right = with_password(member(namespace))
    tries = [client.post("/admin/login/", {**right, "password": "wrong"}).status_code for _ in range(5)]
    assert tries == [200, 200, 200, 200, 429]
    assert "Too many failed logins" in client.post("/admin/login/", right).text
    assert client.post("/admin/login/", right, REMOTE_ADDR="192.0.2.7").status_code == 302


def test_a_viewer_changes_their_own_password(namespace, client):
    client.post("/admin/login/", with_password(user := member(namespace, Role.VIEWER)))
    new = {"old_password": PASSWORD, "new_password1": "anode-shim-77", "new_password2": "anode-shim-77"}
    assert client.post("/admin/password_change/", new, follow=True).status_code == 200
    user.refresh_from_db()
    assert user.check_password("anode-shim-77")


def test_token_use_stands_beside_its_cap(boss, namespace):
    Namespace.objects.update(monthly_token_cap=50_000)
    count_call(namespace=namespace, purpose="judge", model="small", tokens=1200)
    assert re.search("used 1,200 tokens .* The cap is 50,000", boss.get("/admin/tenants/tokenuse/").text)
