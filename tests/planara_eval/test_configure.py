import json
from contextlib import closing

import pytest
from django.db import connection

from evals.models import Query, RunRules, Target
from planara_eval import configuration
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


def test_a_bad_manual_or_a_model_that_is_down_changes_no_namespace(configure, tmp_path, embeddings, settings):
    (tmp_path / "pump.md").write_text("# Pump\n\nRemove the 3 bolts.")
    (tmp_path / "valve.md").write_text("")
    text = "namespaces: [{slug: a, target: null, documents: pump.md}, {slug: b, target: null, documents: valve.md}]"
    ran = configure(text)
    assert (ran.code, Namespace.objects.count()) == (1, 0) and "valve.md" in ran.err
    (tmp_path / "valve.md").write_text("# Valve\n\nTurn it twice.")
    url = settings.OPENAI_BASE_URL
    settings.OPENAI_BASE_URL = url.replace("http://", "https://")
    assert "Nothing was changed" in configure(text).err and not Namespace.objects.exists()
    settings.OPENAI_BASE_URL = url
    assert configure(text).out.count("Revision 1: 1 chunk, 1 embedded.") == 2
    assert configure(text).out.count("Unchanged, at revision 1.") == 2


@pytest.mark.django_db(transaction=True)
def test_one_namespace_is_free_while_anothers_queries_are_imported(configure, monkeypatch):
    text = "namespaces: [{slug: a, target: null, queries: golden.csv}, {slug: b, target: null, queries: golden.csv}]"
    free, real = [], configuration.import_parsed

    def importing(**given):
        with closing(connection.copy()) as other, other.cursor() as cursor:
            cursor.execute("SELECT slug FROM tenants_namespace FOR NO KEY UPDATE SKIP LOCKED")
            free.extend(slug for (slug,) in cursor.fetchall())
        return real(**given)

    configure(text)
    monkeypatch.setattr(configuration, "import_parsed", importing)
    assert configure(text).code == 0
    assert free == ["b", "a", "b", "a"]
