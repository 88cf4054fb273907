import pytest

from core.errors import Refused
from evals.models.run_settings import Target
from evals.targets.store import edit_target, resolve_target, save_target
from tenants.models import AuditEvent
from tenants.scoping import within

URL = "https://assistant.example/v1/query"
OAUTH = {"token_url": "https://login.example/token", "client_id": "evals", "client_secret": "hush-7"}
SECRETIVE = {
    "url": "https://ada:hush-1@assistant.example/v1/query?code=hush-2&k=${KEY}&q={{query}}",
    "headers": {"X-Api-Key": "hush-3"},
    "body": {"q": "{{query}}", "search": {"api_key": "hush-4", "index": "${KEY}"}},
    "environ": {"KEY": "hush-5"},
}


def test_the_defaults_are_the_documented_ones(target):
    target(URL)
    assert Target.objects.get().config == {
        "url": "https://assistant.example/[secret]",
        "prices": None,
        "overrides": None,
        "method": "POST",
        "headers": {},
        "body": {"query": "{{query}}"},
        "answer": "answer",
        "confidence": "confidence",
        "sources": "sources",
        "diagnostic": "diagnostic",
        "tuning_version": "tuning_version",
        "model": "model",
        "usage": "usage",
        "finish_reason": "choices[0].finish_reason || finish_reason",
        **dict.fromkeys(("preset", "error", "stream", "session", "auth", "ca_certificate", "requests_per_minute")),
        "concurrency": 8,
        "timeout_s": 120,
        "retries": 3,
        "max_reply_bytes": 5_000_000,
    }


def test_secrets_are_sent_but_never_shown(target):
    resolved = target(**SECRETIVE)
    assert resolved.config.url == "https://ada:hush-1@assistant.example/v1/query?code=hush-2&k=hush-5&q={{query}}"
    assert resolved.config.body["search"] == {"api_key": "hush-4", "index": "hush-5"}
    assert "hush" not in repr([resolved, resolved.config, *Target.objects.values(), *AuditEvent.objects.values()])


def test_saving_again_changes_nothing_unless_a_secret_did(target):
    first = target(**SECRETIVE)
    row = Target.objects.values().get()
    assert target(**SECRETIVE).digest == first.digest
    assert (Target.objects.values().get(), AuditEvent.objects.count()) == (row, 1)
    rotated = target(**SECRETIVE | {"environ": {"KEY": "hush-6"}})
    assert (rotated.snapshot, AuditEvent.objects.count()) == (first.snapshot, 2)
    assert rotated.digest != first.digest


def test_the_environment_is_read_only_when_given(target, monkeypatch):
    monkeypatch.setenv("KEY", "hush")
    assert target(URL, headers={"X-Key": "${KEY}"}).config.headers == {"X-Key": "${KEY}"}
    with pytest.raises(Refused, match="KEY is empty or not set"):
        target(URL, headers={"X-Key": "${KEY}"}, environ={})


def test_a_secret_whose_key_is_lost_can_be_entered_again(target):
    target(**SECRETIVE)
    Target.objects.update(secrets="unreadable")
    with pytest.raises(Refused, match="enter the secret again"):
        resolve_target()
    assert target(**SECRETIVE).config.headers == {"X-Api-Key": "hush-3"}


def test_a_target_with_no_secret_needs_no_key(target, settings):
    target(**SECRETIVE)
    target(public := "https://assistant.example/v1/chat/completions")
    settings.PLANARA_ENCRYPTION_KEYS = []
    assert (resolve_target().config.url, resolve_target().config.headers) == (public, {})


def endless():
    body = {"q": "{{query}}"}
    body["again"] = [body, body]
    return body


@pytest.mark.parametrize(
    ("given", "message"),
    [
        *[
            ({"url": url}, "url: must be a whole http")
            for url in ("a.example/hush", "ftp://a", "http://a:99999", "http://[")
        ],
        ({"url": "https://{{vars.host}}/"}, "not in the host"),
        ({"url": "https://ada:hush€@a.example/"}, "Authorization header"),
        ({"url": URL + "?k=[secret]"}, "Enter the secret again"),
        ({"anwser": "text"}, "anwser: is not a known key"),
        ({"answer": "choices[0"}, "answer: is not a valid JMESPath"),
        ({"sources": "unzip(a)"}, "no function unzip"),
        ({"preset": "ragflow", "url": "https://a.example"}, "RAGFlow needs `chat_id` in the body"),
        ({"preset": "defy"}, "preset: must be one of openai, responses, dify"),
        *[
            ({"session": {"id": "id", "start": {"url": url}}}, "own host")
            for url in ("https://other.example/", "//other.example/", "https://assistant.example//other.example")
        ],
        ({"session": {"id": "id", "start": {"url": "{{nope}}"}}}, "not a placeholder"),
        ({"auth": {"token_url": URL, "client_secret": "hush"}}, "auth.client_id"),
        ({"auth": OAUTH, "headers": {"authorization": "hush"}}, "sets the Authorization header"),
        ({"ca_certificate": "ca.pem"}, "PEM form"),
        ({"ca_certificate": ""}, "PEM form"),
        ({"ca_certificate": "-----BEGIN PRIVATE KEY-----hush"}, "private key"),
        ({"requests_per_minute": 0}, "requests_per_minute"),
        ({"stream": {}}, "stream.delta"),
        ({"body": {"q": "{{question}}"}}, "{{question}} is not a placeholder"),
        ({"body": {"q": "{query}"}}, "would never be sent"),
        ({"body": '{"q": "{{query}}"}'}, "no quotes around it"),
        ({"body": {"q": "{{query}}\x00"}}, "NUL"),
        ({"body": {"q": "{{query}}", "t": float("nan")}}, "finite"),
        ({"body": endless()}, "too large"),
        ({"method": "GET"}, "would never be sent"),
        ({"headers": {"X-Key": "hush\r\nHost: b"}}, "line break"),
        ({"headers": {"X-Key: hush": ""}}, "header's name"),
        ({"headers": {"X-Q": "{{query}}"}}, "no placeholder but"),
        ({"concurrency": 0}, "concurrency"),
        ({"retries": 1000}, "retries"),
    ],
)
def test_bad_settings_are_refused_by_name_and_lose_nothing(target, given, message):
    before = target(URL)
    with pytest.raises(Refused) as refused:
        target(**{"url": URL} | given)
    assert message in str(refused.value)
    assert "hush" not in str(refused.value)
    assert resolve_target() == before


def test_another_namespaces_target_is_not_found(namespace, outsider):
    save_target(namespace=namespace, settings={"url": URL}, actor="ada")
    with within(outsider), pytest.raises(Refused, match="no target 'default'"):
        resolve_target()


def test_a_staging_url_needs_no_stored_target_unless_one_is_named(namespace):
    assert resolve_target(url=URL + "?key=hush").snapshot["url"] == "https://assistant.example/[secret]"
    with pytest.raises(Refused, match="no target 'beta'"):
        resolve_target(name="beta", url=URL)


@pytest.mark.parametrize(
    "origin", ["https://staging.example", "http://assistant.example", "https://assistant.example:8"]
)
def test_secrets_stay_away_from_another_origin(target, origin):
    target(**SECRETIVE)
    staging = resolve_target(url=origin)
    assert staging.config.url == origin + "/v1/query?q={{query}}"
    assert "hush" not in repr([staging, staging.config.model_dump()])
    assert f"The stored headers were not sent to {origin}; pass --send-headers" in staging.notes[0]


@pytest.mark.parametrize(("host", "send_headers"), [("staging.example", True), ("ASSISTANT.example:443", False)])
def test_secrets_go_to_the_same_origin_or_where_the_user_says(target, host, send_headers):
    stored = target(**SECRETIVE)
    staging = resolve_target(url=f"https://{host}", send_headers=send_headers)
    assert staging.config.model_dump() == stored.config.model_dump() | {
        "url": stored.config.url.replace("assistant.example", host)
    }
    assert staging.notes == []
    assert "hush" not in repr(staging)


@pytest.mark.parametrize("url", ["https://staging.example/", "https://staging.example/v2"])
def test_a_staging_url_with_a_path_is_used_as_given(target, url):
    target(URL + "?v=1")
    assert resolve_target(url=url).config.url == url


@pytest.mark.parametrize(
    "given",
    [
        {"url": "https://a.example/hooks/hush/ask"},
        {"url": "https://a.example/ask;hush"},
        {"url": "https://a.example?jwt=hush"},
        {"url": "https://a.example/?q=hush-{{query}}"},
        {"session": {"id": "id", "start": {"url": "/hush/new"}}},
        {"auth": OAUTH | {"token_url": "https://login.example/hush"}},
        {"body": {"q": "{{query}}", "jwt": "hush"}},
        {"body": {"q": "{{query}}", "x": ["Bearer hush4TQx91LmPz07aKdE.e30"]}},
    ],
)
def test_a_token_is_hidden_wherever_it_stands_and_survives_an_edit(target, namespace, given):
    before = target(**{"url": URL} | given)
    edit_target(namespace=namespace, name="default", settings=Target.objects.get().config, actor="ada", is_new=False)
    assert resolve_target() == before
    assert "hush" in before.config.model_dump_json()
    assert "hush" not in repr([before, *Target.objects.values(), *AuditEvent.objects.values()])


def test_names_in_the_body_stay_readable(target):
    body = {"q": "{{query}}", "model": "org/Model3x8BInstruct2024", "chat_id": "0a1b" * 8, "note": "Say 27 Nm " * 9}
    assert target(URL, body=body).snapshot["body"] == body


def test_an_echoed_token_is_masked_but_not_a_machines_name(target):
    path = "/yamaha-f115/4TQx91LmPz07aKdE/ask"
    assert target(f"https://a.example{path}").secrets == {path, "4TQx91LmPz07aKdE"}
    assert target(URL).secrets == set()


def test_a_snapshot_shows_that_a_hidden_path_changed(target):
    assert target(URL).snapshot == target(URL + "?key=2").snapshot != target(URL + "2").snapshot


@pytest.mark.parametrize(
    ("url", "value"),
    [
        ("https://a.example/${X}/ask", "hush"),
        ("${X}", "https://a.example/hush/ask?k=1"),
        ("https://a.example/hooks/hush4TQx/ask", ""),
    ],
)
def test_a_secret_path_is_kept_from_another_origin(target, url, value):
    target(url, environ={"X": value})
    with pytest.raises(Refused, match="path may hold a secret"):
        resolve_target(url="https://staging.example")
    assert "hush" not in repr(resolve_target(url="https://staging.example", send_headers=True))


def test_a_host_from_the_environment_leaves_the_path_free_to_move(target):
    target("${BASE}/v1/query", environ={"BASE": "https://assistant.example"})
    assert resolve_target(url="https://staging.example").config.url == "https://staging.example/v1/query"


def test_nested_and_numeric_credentials_are_masked_and_survive_an_edit(target, namespace):
    plain = {"q": "{{query}}", "max_tokens": 512, "max_token": 4096, "use_auth": True}
    body = plain | {"credentials": {"user": "service", "pass": "hunter2-xyz"}, "api_key": 123456789, "shop_key": 2020}
    resolved = target(URL, body=body)
    hidden = {"credentials": {"user": "[secret]", "pass": "[secret]"}, "api_key": "[secret]", "shop_key": "[secret]"}
    assert resolved.snapshot["body"] == Target.objects.get().config["body"] == plain | hidden
    assert resolved.secrets == {"hunter2-xyz", "123456789"}
    edit_target(namespace=namespace, name="default", settings=Target.objects.get().config, actor="ada", is_new=False)
    assert resolved.config.body == resolve_target().config.body == body
    assert resolve_target(url="https://staging.example").config.body == plain | hidden


@pytest.mark.parametrize("name", ["url", "token_url"])
def test_an_address_in_the_body_or_a_header_survives_an_edit(target, namespace, name):
    hook = "https://hooks.example/T01/4TQx91LmPz07aKdE"
    body = {"q": "{{query}}", "notify": {name: hook}, name: "https://docs.example/manual#oil"}
    before = target(URL, body=body, headers={name: hook}).config
    edit_target(namespace=namespace, name="default", settings=Target.objects.get().config, actor="ada", is_new=False)
    assert resolve_target().config == before
