import logging
import os
import subprocess
import sys
from base64 import urlsafe_b64encode
from datetime import timedelta
from hashlib import sha256
from urllib.parse import parse_qsl, urlsplit

import pytest
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.core.exceptions import ImproperlyConfigured
from django.test import Client
from django.utils import timezone
from joserfc.jwk import RSAKey

from planara_eval.environment import read_environment
from tenants import accounts, groups, login_links, oidc
from tenants.models import AuditEvent, Identity, InstallationEvent, Invitation, Member, Namespace
from tenants.roles import Role
from tenants.scoping import within
from tests.support.assistant import command
from tests.support.identity_provider import running
from tests.support.people import PASSWORD, account, logged_in, member

pytestmark = pytest.mark.filterwarnings("ignore::authlib.deprecate.AuthlibDeprecationWarning")

PAGE = {"Accept": "text/html"}


@pytest.fixture(scope="module")
def _provider():
    with running() as provider:
        yield provider


def connect(settings, provider, site):
    client = provider.register(f"{site}/admin/sso/callback/")
    settings.PLANARA_OIDC_ISSUER = provider.url
    settings.PLANARA_OIDC_CLIENT_ID, settings.PLANARA_OIDC_CLIENT_SECRET = client["client_id"], client["client_secret"]


@pytest.fixture
def idp(_provider, settings, namespace):
    _provider.exchanges, _provider.tamper, _provider.replies = [], None, {}
    connect(settings, _provider, "http://testserver")
    groups.save_mapping(namespace=namespace, mapping={"leads": Role.ADMIN, "techs": Role.VIEWER}, actor="test")
    return _provider


@pytest.fixture
def no_passwords(settings):
    def turn_off():
        settings.PLANARA_PASSWORDS = False
        settings.AUTHENTICATION_BACKENDS = [one for one in settings.AUTHENTICATION_BACKENDS if "ModelBack" not in one]

    return turn_off


def roles():
    return dict(Member.objects.values_list("user__username", "role"))


def who(client):
    reply = client.get("/admin/password_change/done/")
    return reply.wsgi_request.user.get_username() if reply.status_code == 200 else None


def invitation(namespace, role=Role.REVIEWER, by="boss"):
    return f"/admin/join/?token={accounts.invite(namespace=namespace, name='Ada', role=role, actor=by)}"


def trail(model=AuditEvent):
    return list(model.objects.order_by("pk").values_list("actor", "summary"))


def test_the_highest_group_gives_the_role_and_each_tenant_reads_only_its_own_part(idp, outsider):
    groups.save_mapping(namespace=outsider, mapping={"rival-staff": Role.REVIEWER}, actor="test")
    reply = idp.sign_in("ada", groups=["techs", "leads", "rival-staff", "chess"])
    assert (reply["Location"], who(reply.client), roles()) == ("/admin/", "ada", {"ada": Role.ADMIN})
    assert trail()[1:] == [("single sign-on", "Added ada as an admin: their groups at the provider.")]
    with within(outsider):
        assert roles() == {"ada": Role.REVIEWER}
    assert not User.objects.get().has_usable_password()
    assert trail(InstallationEvent) == [("single sign-on", f"Created the account ada for ada at {idp.url}.")]


def test_pkce_state_and_nonce_are_used_and_nothing_secret_is_kept_or_logged(idp, client, caplog, settings):
    caplog.set_level(logging.INFO)
    idp.knows("ada", groups=["techs"])
    sent = dict(parse_qsl(urlsplit((started := client.post("/admin/sso/"))["Location"]).query))
    back = idp.answer(started, sub="ada")
    assert "another browser" in Client().get(back).text
    assert client.get(back.replace(sent["state"], "other")).status_code == 400
    assert client.get(back).status_code == 302
    assert client.get(back).status_code == 400
    [(form, tokens)] = idp.exchanges
    challenge = urlsafe_b64encode(sha256(form["code_verifier"].encode()).digest()).rstrip(b"=").decode()
    assert (sent["code_challenge_method"], sent["code_challenge"]) == ("S256", challenge) and sent["nonce"]
    ours = [vars(line) for line in caplog.records if not line.name.startswith(("werkzeug", "oidc_provider_mock"))]
    kept = str([[line["msg"], line["args"]] for line in ours]) + str(dict(client.session)) + str(trail())
    for secret in (form["code"], tokens["id_token"], tokens["access_token"], settings.PLANARA_OIDC_CLIENT_SECRET):
        assert secret not in kept


@pytest.mark.parametrize(
    "tamper",
    [
        lambda claims: claims.update(aud="another-client"),
        lambda claims: claims.update(iss="https://other.example"),
        lambda claims: claims.update(nonce="old"),
        lambda claims: claims.pop("nonce"),
        lambda claims: claims.update(exp=1_000_000),
        lambda claims: RSAKey.generate_key(2048),
    ],
    ids=["audience", "issuer", "nonce", "no nonce", "expired", "signature"],
)
def test_an_id_token_that_is_not_for_this_sign_in_is_refused(idp, tamper):
    idp.tamper = tamper
    reply = idp.sign_in("ada", groups=["leads"])
    assert reply.status_code == 502 and "ID token is not valid" in reply.text
    assert not User.objects.exists()


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (({"error": "invalid_client", "error_description": "hush"}, 401), "Check PLANARA_OIDC_CLIENT_ID"),
        (("hush", 503), "answered with 503"),
        (("<html>hush", 200), "provider"),
        (({"access_token": "hush", "token_type": "Bearer", "userinfo": {"sub": "x"}}, 200), "no ID token"),
    ],
)
def test_a_provider_s_fault_gives_a_clear_page_that_quotes_nothing(idp, caplog, reply, said):
    idp.replies["/oauth2/token"] = reply
    page = idp.sign_in("ada", groups=["leads"])
    assert page.status_code == 502 and said in page.text and said in caplog.text
    assert "hush" not in page.text + caplog.text


def test_a_refusal_a_wrong_issuer_and_an_absent_provider_are_explained(idp, client, settings):
    denied = idp.answer(started := client.post("/admin/sso/"), action="deny")
    assert "(access_denied). Start again." in client.get(denied).text
    state = dict(parse_qsl(started["Location"]))["state"]
    assert "(access_denied). The resource owner" in client.get(f"{denied}&state={state}").text
    idp.replies["/.well-known/openid-configuration"] = {"issuer": "https://other.example"}
    oidc._discover.cache_clear()
    assert "gives another issuer" in client.post("/admin/sso/").text
    with running() as stopped:
        settings.PLANARA_OIDC_ISSUER = stopped.url
    assert "be reached" in client.post("/admin/sso/").text


@pytest.mark.parametrize("given", ["https://evil.example/", "//evil.example", "/\\evil.example", "javascript:x", "x"])
def test_next_leads_only_to_this_site(idp, given):
    assert idp.sign_in("ada", groups=["techs"], form={"next": given})["Location"] == "/admin/"


def test_someone_in_no_mapped_group_gets_no_account(idp):
    reply = idp.sign_in("eve", groups=["Leads", "leads ", ""])
    assert reply.status_code == 403 and "None of your groups" in reply.text
    assert not User.objects.exists()


def test_losing_a_group_takes_its_role_from_every_session_with_their_invitations(idp, namespace):
    first = idp.sign_in("ada", groups=["leads"]).client
    own = invitation(namespace, Role.ADMIN, by="ada")
    assert "Only another admin" in first.post(own).text
    page = f"/admin/tenants/member/{Member.objects.get().pk}/change/"
    assert "Only another admin" in first.post(page, {"role": Role.ADMIN}, follow=True).text
    idp.sign_in("ada", groups=["techs"])
    assert (roles(), Invitation.objects.count()) == ({"ada": Role.VIEWER}, 0)
    assert idp.sign_in("ada", groups=[]).status_code == 403
    assert first.get("/admin/evals/query/").status_code == 404
    assert trail()[-1] == ("single sign-on", "Removed ada: their groups at the provider.")


def test_a_role_given_by_hand_or_invitation_stays(idp, namespace):
    assert idp.sign_in("ada", at=invitation(namespace), groups=["leads"])["Location"] == "/admin/?namespace=acme"
    idp.sign_in("bo", groups=["techs"])
    accounts.change_role(member=Member.objects.get(user__username="bo"), role=Role.VIEWER, actor="ada")
    assert roles() == {"ada": Role.ADMIN, "bo": Role.VIEWER}
    assert [idp.sign_in(name, groups=[]).status_code for name in ("ada", "bo")] == [302, 302]
    assert roles() == {"ada": Role.REVIEWER, "bo": Role.VIEWER}


def test_an_invitation_needs_no_group_and_works_once(idp, namespace, client):
    link = invitation(namespace)
    idp.knows("eve", groups=[])
    late = idp.answer(client.post(link, {"sso": "1"}), sub="eve")
    assert link.partition("=")[2] not in str(dict(client.session))
    assert who(idp.sign_in("ada", at=link, groups=[]).client) == "ada"
    assert "was used" in client.get(late).text
    assert [user.username for user in User.objects.all()] == ["ada"]


def test_a_missing_claim_is_said_and_an_overage_changes_nothing(idp, namespace, caplog):
    idp.sign_in("ada", groups=["leads"])
    overage = idp.sign_in("ada", _claim_names={"groups": "src1"})
    assert overage.status_code == 403 and "too many groups" in overage.text
    assert roles() == {"ada": Role.ADMIN}
    assert "sent no “groups” claim" in idp.sign_in("ada").text and "no claim 'groups' for ada" in caplog.text
    assert trail()[-1][1] == "Removed ada: the provider sent no groups claim."
    invited = idp.sign_in("bo", at=invitation(namespace)).client
    assert "sent no “groups” claim" in invited.get("/admin/").text


def test_a_nested_claim_is_also_read_from_userinfo(idp, settings):
    settings.PLANARA_OIDC_GROUPS_CLAIM = "realm_access.roles"
    idp.tamper = lambda claims: claims.update(realm_access={})
    idp.sign_in("ada", realm_access={"roles": ["techs"]}, groups=["leads"])
    assert roles() == {"ada": Role.VIEWER}


def test_a_group_undoes_only_the_superusers_that_it_made(idp, settings):
    settings.PLANARA_OIDC_SUPERUSER_GROUP = "ops"
    link, ada = accounts.first_admin_link(), idp.sign_in("ada", groups=["ops"]).client
    idp.sign_in("bo", groups=["techs"])
    assert idp.sign_in("ada", groups=[]).status_code == 403
    assert ada.get("/admin/auth/user/").status_code == 404
    assert Client().get(link).status_code == 404
    assert trail(InstallationEvent)[-1][1] == "ada is no longer a superuser: their groups at the provider."
    command("login_link", "bo", "--superuser")
    idp.sign_in("bo", groups=["ops"])
    assert idp.sign_in("bo", groups=[]).client.get("/admin/auth/user/").status_code == 200


def test_a_matching_name_or_address_opens_no_account(idp, superuser):
    User.objects.update(email="root@acme.example")
    claims = {"preferred_username": "ROOT", "email": "root@acme.example", "email_verified": True, "groups": ["techs"]}
    asked = idp.sign_in("eve", form={"next": "/admin/evals/run/"}, **claims)
    assert asked.status_code == 409 and who(asked.client) is None
    made = idp.sign_in("eve", client=asked.client, form={"separate": "1"}, **claims)
    assert (made["Location"], who(made.client)) == ("/admin/evals/run/", "ROOT-2")
    assert who(idp.sign_in("eve", preferred_username="renamed", groups=["techs"]).client) == "ROOT-2"
    assert who(idp.sign_in("mal", preferred_username="ROOT-2", groups=["techs"]).client) == "ROOT-2-2"
    Identity.objects.update(issuer="https://former.example")
    assert who(idp.sign_in("eve", groups=["techs"]).client) == "eve"


def test_linking_takes_the_password_and_replaces_it(idp, namespace):
    accounts.set_password(user=(user := member(namespace, Role.REVIEWER)), password=PASSWORD, actor="test")
    here, elsewhere, linking = (
        logged_in(user),
        logged_in(user),
        {"at": "/admin/sso/link/", "form": {"password": PASSWORD}},
    )
    assert "Link single sign-on" in here.get("/admin/").text
    assert "not your password" in here.post("/admin/sso/link/", {"password": "wrong"}).text
    idp.sign_in("bo", groups=["techs"])
    assert "belongs to the account bo" in idp.sign_in("bo", client=here, groups=["techs"], **linking).text
    idp.sign_in("ada", client=here, groups=["leads"], **linking)
    assert (who(here), who(elsewhere), roles()["acme-reviewer"]) == ("acme-reviewer", None, Role.ADMIN)
    assert Client().post("/admin/login/", {"username": user.username, "password": PASSWORD}).status_code == 200
    assert here.get("/admin/password_change/").status_code == 404
    assert who(idp.sign_in("ada", groups=["leads"]).client) == "acme-reviewer"


@pytest.mark.parametrize("page", ["unlink", "password"])
def test_an_account_that_leaves_single_sign_on_loses_what_groups_gave(idp, superuser, page):
    ada = idp.sign_in("ada", groups=["leads"]).client
    form = {"new_password1": PASSWORD, "new_password2": PASSWORD}
    logged_in(superuser).post(f"/admin/auth/user/{Identity.objects.get().user_id}/{page}/", form)
    assert (roles(), Identity.objects.count(), who(ada)) == ({}, 0, None)


def test_a_deactivated_account_stays_out(idp, namespace):
    first = idp.sign_in("ada", groups=["techs"]).client
    User.objects.update(is_active=False)
    again = idp.sign_in("ada", at=invitation(namespace), groups=["leads"])
    assert "deactivated" in again.text and (who(first), who(again.client)) == (None, None)
    assert (roles(), User.objects.count()) == ({"ada": Role.VIEWER}, 1)


def test_a_session_has_a_fixed_end_and_is_renewed_through_the_provider(idp):
    ada = idp.sign_in("ada", groups=["leads"]).client

    def renew():
        session = ada.session
        session["sso_renew_at"] = 0
        session.save()
        assert ada.get("/admin/evals/run/").status_code == 200, "A script's request can't follow the provider."
        return ada.get(idp.answer(ada.get("/admin/evals/run/?q=a", headers=PAGE), sub="ada"))

    end = Session.objects.get().expire_date
    assert timezone.now() < end <= timezone.now() + timedelta(hours=1)
    assert ada.get("/admin/?namespace=acme", headers=PAGE).status_code == 200
    assert Session.objects.get().expire_date == end
    csrf = ada.cookies["csrftoken"].value
    assert renew()["Location"] == "/admin/evals/run/?q=a&namespace=acme"
    assert Session.objects.get().expire_date > end and ada.cookies["csrftoken"].value == csrf
    idp.knows("ada", groups=[])
    assert (renew().status_code, who(ada)) == (403, None)


def test_the_namespace_s_page_sets_groups_and_roles_fall_at_once(idp, namespace, superuser):
    idp.sign_in("ada", groups=["leads", "techs"])
    idp.sign_in("bo", groups=["old", "techs"])
    root, page = logged_in(superuser), f"/admin/tenants/namespace/{namespace.pk}/change/"
    assert ">\nleads</textarea>" in root.get(page).text
    assert "two roles" in root.post(page, {"name": "Acme", "admin_groups": "a", "viewer_groups": "a"}).text
    root.post(page, {"name": "Acme", "admin_groups": "old\r\n\r\n new ", "viewer_groups": "techs"})
    assert groups.mapping_of(namespace) == {"old": Role.ADMIN, "new": Role.ADMIN, "techs": Role.VIEWER}
    assert roles() == {"ada": Role.VIEWER, "bo": Role.VIEWER}
    assert trail()[-1] == ("root", "Made ada a viewer: the groups' roles changed.")
    assert "By a group" in root.get("/admin/tenants/member/").text


def test_configure_sets_groups_and_records_only_changes(db, tmp_path):
    def configure(more):
        (file := tmp_path / "planara.yaml").write_text(f"namespaces: [{{slug: acme, target: null, {more}}}]")
        return command("configure", file)

    assert [configure(more).code for more in ["groups: {leads: admin, 7: viewer}"] * 2 + ["name: Acme"]] == [0] * 3
    assert "groups.leads" in configure("groups: {leads: boss}").err
    assert "one line of 1 to" in configure("groups: {'': admin}").err
    with within(namespace := Namespace.objects.get()):
        assert groups.mapping_of(namespace) == {"leads": Role.ADMIN, "7": Role.VIEWER}
        assert [summary for _, summary in trail()] == [
            "Created the namespace: acme, active, no token cap.",
            "Set the groups: “leads” gives admin; “7” gives viewer.",
            "Changed the namespace: Acme, active, no token cap.",
        ]
    configure("groups: {}")
    assert groups.mapping_of(namespace) == {}


def test_with_passwords_off_none_is_asked_for_taken_or_set(idp, namespace, no_passwords, client):
    accounts.set_password(user=(user := member(namespace)), password=PASSWORD, actor="test")
    before, first, join = logged_in(user), accounts.first_admin_link(), invitation(namespace)
    no_passwords()
    assert who(before) is None
    for page in ("/admin/login/", first, join):
        text = client.get(page).text
        assert 'type="password"' not in text and "with single sign-on" in text
        client.post(
            page, {**account("eve"), "username": "eve" if page != "/admin/login/" else user, "password": PASSWORD}
        )
    assert (who(client), User.objects.count()) == (None, 1)
    root = idp.sign_in("ada", at=first, groups=[]).client
    new = {**account("eve"), "new_password1": "anode-shim-77", "new_password2": "anode-shim-77"}
    for page in ("/admin/auth/user/add/", f"/admin/auth/user/{user.pk}/password/"):
        assert "Passwords are turned off" in root.post(page, new, follow=True).text
    for name in ("createsuperuser", "changepassword"):
        assert "login_link" in command(name).err
    # The way back in, which also lets an old account be linked.
    client.post(command("login_link", user).out.strip())
    assert client.get("/admin/password_change/").status_code == 404
    assert who(idp.sign_in("bo", client=client, at="/admin/sso/link/", groups=[]).client) == "acme-admin"


def test_a_login_link_works_once_and_briefly(db, client, monkeypatch):
    assert "--superuser" in command("login_link", "ada").err
    assert command("login_link", "shell:root", "--superuser").code == 1
    link = command("login_link", "ada", "--superuser").out.strip()
    assert "Log in as ada" in client.get(link).text and who(client) is None
    client.post(link)
    assert client.get("/admin/auth/user/").status_code == 200
    assert Client().post(link).status_code == 404
    monkeypatch.setattr(login_links, "LIFETIME", timedelta(seconds=-1))
    assert Client().post(command("login_link", "ada").out.strip()).status_code == 404


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"OIDC_ISSUER": "https://id.example"}, "also needs PLANARA_OIDC_CLIENT_ID and"),
        ({"OIDC_ISSUER": "http://id.example"}, "Only loopback may use http"),
        ({"OIDC_ISSUER": "http://localhost.id.example"}, "Only loopback may use http"),
        ({"PASSWORDS": "off"}, "nobody could log in"),
        ({"PASSWORDS": "maybe"}, "must be on or off"),
    ],
)
def test_half_a_setup_is_refused(monkeypatch, given, said):
    for name, value in given.items():
        monkeypatch.setenv(f"PLANARA_{name}", value)
    with pytest.raises(ImproperlyConfigured, match=said):
        read_environment()


def test_the_library_is_loaded_by_no_command_and_no_other_page():
    code = """
import sys, django
django.setup()
import evals.management.commands.nightly_eval, planara_eval.configuration, planara_eval.urls
print(sys.modules.keys() & {"authlib", "joserfc", "tenants.oidc"}, django.conf.settings.AUTHENTICATION_BACKENDS[1:])
"""
    given = {"OIDC_ISSUER": "https://id.example", "OIDC_CLIENT_ID": "a", "OIDC_CLIENT_SECRET": "b", "PASSWORDS": "off"}
    environ = os.environ | {f"PLANARA_{name}": value for name, value in given.items()}
    said = subprocess.check_output([sys.executable, "-c", code], env=environ, text=True, timeout=120)
    assert said == "set() ['tenants.backends.PasswordlessBackend']\n"


def test_signing_in_in_a_browser(browser, idp, settings):
    connect(settings, idp, browser.url)
    idp.knows("ada", groups=["techs"])
    page = browser.page
    browser.also_allowed.append(idp.url)
    browser.visit("/admin/evals/run/").get_by_role("button", name="Log in with single sign-on").click()
    page.locator("input[name=sub]").fill("ada")
    page.keyboard.press("Enter")
    page.wait_for_url(f"{browser.url}/admin/evals/run/")
    assert "Viewer" in page.locator(".pl-switcher summary").inner_text()
