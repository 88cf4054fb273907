import json

import pytest

from evals.models import Query, RunRules, Target
from tenants.models import Namespace
from tenants.scoping import within
from tests.support.assistant import ScriptedAssistant, command


@pytest.fixture
def configure(db, tmp_path):
    (tmp_path / "golden.csv").write_text("query,expected_facts\nHow many bolts?,3 bolts\n")

    def configure(text, name="planara.yaml"):
        (tmp_path / name).write_text(text)
        return command("configure", tmp_path / name)

    return configure


def test_a_file_leads_to_a_run_and_can_be_repeated(configure, serve, monkeypatch):
    assistant = ScriptedAssistant()
    monkeypatch.setenv("TOKEN", "$ecret-token")
    text = f"""
namespaces:
  - slug: acme
    queries: golden.csv
    rules: {{min_attempts: 5}}
    target:
      url: {serve(assistant.handle)}
      headers: {{Authorization: "Bearer ${{TOKEN}}"}}
"""
    assert configure(text).code == configure(text).code == 0
    monkeypatch.delenv("TOKEN")
    assert command("nightly_eval").code == 0
    assert assistant.headers[0]["Authorization"] == "Bearer $ecret-token"
    with within(Namespace.objects.get()):
        assert (Query.objects.get().version, RunRules.current().min_attempts) == (1, 5)
        assert "ecret-token" not in str(Target.objects.values().get())


def test_what_a_later_file_leaves_out_stays(configure):
    first = {"namespaces": [{"slug": "acme", "name": "Acme", "target": {"url": "https://a.example/q"}}]}
    configure(json.dumps(first), "planara.json")
    assert configure("namespaces: [{slug: acme, active: false}]").code == 0
    assert Namespace.objects.values_list("name", "is_active").get() == ("Acme", False)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("{slug: b}", "target.url is needed"),
        ("{slug: b, target: {}}", "url"),
        ("{slug: b, traget: {}}", "traget: is not a known key"),
        ("{slug: 'b c'}", "namespaces[1].slug"),
        ("{slug: a}", "the namespace a 2 times"),
        ("{slug: A, target: {url: 'https://b.example'}}", "The namespace a differs only in letter case"),
        ("{slug: b, target: {url: 'https://b.example'}, queries: gone.csv}", "gone.csv"),
        ("{slug: b, target: {url: 'https://b.example', headers: {K: '${NOT_SET_ANYWHERE}'}}}", "NOT_SET_ANYWHERE"),
        ("{slug: b, rules: {min_attempts: 21}}", "max_attempts is below min_attempts"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(configure, second, message):
    ran = configure(f"namespaces: [{{slug: a, target: {{url: 'https://a.example'}}}}, {second}]")
    assert (ran.code, Namespace.objects.count()) == (1, 0)
    assert message in ran.err


def test_a_namespace_for_recorded_answers_says_that_it_has_no_target(configure):
    assert configure("namespaces: [{slug: logs, target: null}]").code == 0
    with within(Namespace.named("logs")):
        assert not Target.objects.exists()
