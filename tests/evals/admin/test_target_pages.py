import pytest
from aiohttp import web
from cryptography.fernet import Fernet

from evals.admin.targets import TargetForm
from evals.models import RunRules, Target
from evals.targets.config import TargetConfig
from evals.targets.store import resolve_target, save_target
from tenants.models import AuditEvent
from tenants.roles import Role
from tests.support.forms import errors_in, submit
from tests.support.products import KEY, PRODUCTS

ADD = "/admin/evals/target/add/"
RULES = "/admin/evals/runrules/"
SECRETS = ("header-secret-1", "query-secret-2", "body-secret-3", "path-secret-4", "tenant-secret-5", "client-secret-6")
SETTINGS = {
    "url": "https://assistant.example/${HOOK}/ask?code=query-secret-2&q={{query}}",
    "headers": {"X-Key": "header-secret-1"},
    "body": {"query": "{{query}}", "auth": [{"api_key": "body-secret-3"}], "tenant": "${TENANT}", "k": 3},
    "stream": {"delta": "text", "done": None},
    "confidence": None,
    "session": {"id": "id", "start": {"url": "new?code=query-secret-2", "body": {"token": "body-secret-3", "n": 1}}},
    "auth": {"token_url": "https://login.example/", "client_id": "evals", "client_secret": "client-secret-6"},
}


@pytest.fixture
def admin(client_as):
    return client_as(Role.ADMIN)


@pytest.fixture
def stored(namespace):
    environ = {"HOOK": "path-secret-4", "TENANT": "tenant-secret-5"}
    target = save_target(namespace=namespace, settings=SETTINGS, actor="ada", environ=environ)
    return f"/admin/evals/target/{target.pk}/change/"


def test_an_address_and_a_key_are_enough_and_a_suggested_path_takes_one_click(admin, serve):
    heard = []

    async def assistant(request):
        heard.append(request.headers["Authorization"])
        return web.json_response({"data": {"reply": "Remove the <b>3</b> bolts."}})

    page = submit(admin, ADD, url=serve(assistant), api_key="sk-0123456789", test="1")
    assert "No answer could be read" in page.text and "data.reply" in page.text and "sk-0123" not in page.text
    page = admin.post(page.request["PATH_INFO"], {"setting": "answer", "path": "data.reply"})
    assert "The connection works" in page.text and "&lt;b&gt;3" in page.text and "<b>3" not in page.text
    assert heard == ["Bearer sk-0123456789"] * 2
    assert resolve_target().config.answer == "data.reply"


@pytest.mark.parametrize("preset", PRODUCTS)
def test_a_preset_needs_only_an_address_and_a_key_and_outlives_an_edit(admin, serve, preset):
    product = PRODUCTS[preset]()
    assert f'href="?preset={preset}"' in admin.get(ADD).text
    page = submit(admin, f"{ADD}?preset={preset}", url=serve(product.__call__) + product.path, api_key=KEY, test="1")
    assert "The connection works" in page.text and KEY not in page.text
    before = resolve_target()
    assert "Saved" in submit(admin, page.request["PATH_INFO"].replace("test", "change")).text
    assert resolve_target() == before and before.config.preset == preset


def test_every_setting_has_a_field():
    shown = {field.name.partition(".")[0] for section in TargetForm(target=None).sections for field in section.fields}
    assert shown | {"preset"} >= TargetConfig.model_fields.keys()


def test_secrets_are_not_shown_and_outlive_an_edit(admin, stored):
    before = resolve_target()
    assert not any(secret in admin.get(stored).text for secret in SECRETS)
    listing = submit(admin, stored, concurrency="2")
    after = resolve_target()
    assert after.config == before.config.model_copy(update={"concurrency": 2})
    assert (after.secrets, after.snapshot) == (before.secrets, before.snapshot | {"concurrency": 2})
    assert not any(secret in listing.text for secret in SECRETS)


def test_secrets_follow_another_path_on_the_same_host(admin, stored):
    submit(admin, stored, url="https://assistant.example/v2?new=1")
    config = resolve_target().config
    assert (config.url, config.headers) == ("https://assistant.example/v2?new=1", SETTINGS["headers"])


CLEARED = {"url": "https://other.example/", "headers": "", "body": '{"query": "{{query}}"}'}
CLEARED |= dict.fromkeys(("session.id", "session.start", "auth.token_url", "auth.client_id", "auth.client_secret"), "")
OAUTH = {"auth.token_url": "https://login.example/", "auth.client_id": "evals", "auth.client_secret": "[secret]"}


@pytest.mark.parametrize(
    "changes",
    [
        CLEARED | {"headers": "X-Key: [secret]"},
        CLEARED | {"url": "https://other.example/[secret]"},
        CLEARED | {"url": "https://other.example/${HOOK}"},
        CLEARED | {"body": '{"query": "{{query}}", "auth": [{"api_key": "[secret]"}]}'},
        CLEARED | OAUTH,
        {"auth.token_url": "https://other.example/"},
        {"auth.token_url": "https://other.example/", "auth.client_secret": "${TENANT}"},
        {"url": "http://assistant.example/"},
        {"url": "https://assistant.example:8443/"},
        {"headers": "X-Key: [secret]\nHost: other.example"},
    ],
)
def test_no_stored_secret_goes_to_another_host(admin, stored, changes):
    before = resolve_target().digest
    assert "another host" in errors_in(submit(admin, stored, **changes))["__all__"]
    assert resolve_target().digest == before


def test_another_host_takes_secrets_that_are_entered_again(admin, stored):
    submit(admin, stored, **CLEARED, api_key="Bearer fresh-key")
    assert resolve_target().config.headers == {"Authorization": "Bearer fresh-key"}
    assert not resolve_target().secrets & set(SECRETS)


def test_secrets_whose_key_is_lost_can_be_entered_again(admin, stored, settings):
    settings.PLANARA_ENCRYPTION_KEYS = [Fernet.generate_key()]
    assert "enter the secret again" in errors_in(submit(admin, stored))["__all__"]
    submit(admin, stored, **CLEARED)
    assert resolve_target().config.url == CLEARED["url"]


@pytest.mark.parametrize(
    ("changes", "field", "said"),
    [
        ({"url": "assistant.example"}, "url", "whole http or https address"),
        ({"headers": "Bearer abc"}, "headers", "Line 1"),
        ({"headers": "X-Key: ${HOME}"}, "__all__", "Enter the value itself"),
        ({"headers": "X-Key: [secret]"}, "__all__", "no secret is stored"),
        ({"body": '{"query": {{query}}}'}, "body", "line 1, column 12"),
        ({"body": '{"query": "hello"}'}, "__all__", "never be sent"),
        ({"stream.delta": "a..b"}, "stream.delta", "JMESPath"),
        ({"concurrency": "0"}, "concurrency", "greater than or equal to 1"),
    ],
)
def test_a_mistake_is_named_beside_its_field(admin, changes, field, said):
    page = submit(admin, ADD, **{"url": "https://assistant.example/", **changes})
    assert said in errors_in(page)[field]
    assert not Target.objects.exists()


def test_adding_never_replaces_a_target(admin, stored):
    assert "already" in errors_in(submit(admin, ADD, name="default", url="https://other.example/"))["__all__"]


def test_a_target_is_removed_only_when_confirmed(admin, stored):
    remove = stored.replace("change", "remove")
    assert "Nightly runs fail" in admin.get(remove).text and Target.objects.exists()
    admin.post(remove)
    assert not Target.objects.exists() and AuditEvent.objects.first().action == "target_removed"


def test_only_admins_see_targets_or_change_rules(client_as, stored):
    reviewer = client_as(Role.REVIEWER)
    assert reviewer.get(stored).status_code == reviewer.post(RULES, {"min_attempts": 1}).status_code == 403


def test_rules_are_checked_saved_and_audited(admin):
    assert "below" in errors_in(submit(admin, RULES, max_attempts="2"))["__all__"]
    submit(admin, RULES, min_attempts="2", confidence_drop="0")
    assert (RunRules.current().min_attempts, RunRules.current().confidence_drop) == (2, 0)
    assert "min_attempts from 4 to 2" in AuditEvent.objects.first().summary
    submit(admin, RULES, min_attempts="")
    assert RunRules.current().min_attempts == 4
