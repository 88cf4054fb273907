from pathlib import Path

import pytest
from django.urls import reverse

import planara_eval
from core.errors import Refused
from evals.models import Target
from evals.targets.store import BuiltinTarget, resolve_target, save_target
from knowledge.tuning.schema import Tuning
from knowledge.tuning.versions import change_tuning
from tenants.roles import Role
from tests.support.assistant import command

DEMO = Path(planara_eval.__file__).parent / "demo"


@pytest.fixture
def demo(namespace, embeddings, tmp_path):
    file = tmp_path / "planara.yaml"
    file.write_text(f"namespaces: [{{slug: acme, queries: {DEMO / 'queries.jsonl'}, target: {{builtin: true}}}}]")
    assert command("configure", file).code == command("ingest", "--namespace", "acme", DEMO / "manual.md").code == 0


def not_passed():
    [run] = command("nightly_eval", "--namespace", "acme", "--json").json["runs"]
    assert len(run["results"]) == 15
    return {result["query"]: result["outcome"] for result in run["results"] if result["outcome"] != "passed"}


def test_with_no_server_it_passes_the_demo_but_for_a_term_that_the_tuning_must_teach_it(namespace, demo):
    assert not_passed() == {"How do I winterize the outboard?": "failed"}
    tuning = Tuning().but(ontology=[{"term": "winterize", "expansion": "storing transporting vapor separator drain"}])
    change_tuning(namespace=namespace, tuning=tuning, expected_version=0, actor="test")
    assert not_passed() == {}


def test_test_target_asks_it_and_reports_its_trouble(demo, embeddings):
    asked = ("test_target", "--namespace", "acme", "--query", "What is the idle speed?")
    shown = command(*asked).out
    assert "750 rpm" in shown and '"tuning_version": 0' in shown
    embeddings.error = 400
    ran = command(*asked)
    assert ran.code == 4 and "PLANARA_EMBEDDING_MODEL" in ran.out


@pytest.mark.parametrize("target", [{"builtin": True, "url": "https://assistant.example/"}, {"builtin": False}])
def test_it_takes_no_other_setting(namespace, target):
    with pytest.raises(Refused, match="alone"):
        save_target(namespace=namespace, settings=target, actor="test")


def test_a_staging_url_is_asked_in_its_place(namespace):
    save_target(namespace=namespace, settings={"builtin": True}, actor="test")
    assert resolve_target(url="https://staging.example/q").config.url == "https://staging.example/q"


def test_one_click_makes_it_the_target_which_can_be_edited_and_removed(client_as):
    admin, click = client_as(Role.ADMIN), reverse("admin:evals_target_builtin")
    assert "Use the built-in assistant" in admin.get(reverse("admin:evals_target_changelist")).text
    assert client_as(Role.REVIEWER).post(click).status_code == 403
    assert "Use the built-in assistant" not in admin.post(click, follow=True).text
    assert isinstance(resolve_target(), BuiltinTarget)
    key = [Target.objects.get().pk]
    assert admin.get(reverse("admin:evals_target_change", args=key)).status_code == 200
    admin.post(reverse("admin:evals_target_remove", args=key))
    assert not Target.objects.exists()


def test_the_click_never_replaces_another_target(rig, client_as):
    client_as(Role.ADMIN).post(reverse("admin:evals_target_builtin"))
    assert resolve_target().config.url.startswith(rig.url)
    assert isinstance(resolve_target(name="builtin"), BuiltinTarget)
