import pytest

from core.errors import Refused
from evals.domain.spec import Status
from evals.models import Query
from evals.queries.exports import export_queries
from evals.queries.store import set_status
from evals.runs.requests import RunRequest
from evals.runs.worker import run_now
from evals.targets.store import save_target
from sampling.diagnostic_queries import sample_due, sample_template
from tenants.roles import Role
from tenants.scoping import within
from tests.support.assistant import command
from tests.support.diagnostics import OVERHEATING, add_template


def by_cause():
    return {query.spec.scenario.diagnosis: query for query in Query.objects.all()}


def test_each_path_gives_one_pending_query_once(namespace):
    template = add_template(namespace)
    assert [sample_template(template).added for _ in range(2)] == [3, 0]
    spec = by_cause()["worn impeller"].spec
    assert (spec.query, spec.status, spec.type) == ("The engine overheats at idle", "pending", "diagnostic")
    assert (spec.scenario.path, spec.scenario.telemetry) == ("overheating", {"coolant_c": 101})
    assert [(step.finding, step.rules_out) for step in spec.scenario.steps] == [
        ("No water comes out.", ("stuck thermostat",)),
        ("no", ("blocked intake",)),
    ]


def test_the_built_in_assistant_passes_them(namespace):
    sample_template(add_template(namespace))
    save_target(namespace=namespace, settings={"builtin": True}, actor="test")
    set_status(namespace=namespace, queries=list(Query.objects.all()), status=Status.TRIAL, actor="a")
    [run] = run_now(namespaces=[namespace], request=RunRequest(), actor="test")
    assert [[check.passed for check in result.first.checks] for result in run.results.all()] == [[True] * 4] * 3


def test_a_new_version_changes_only_what_no_person_has_touched(namespace):
    sample_template(add_template(namespace))
    set_status(namespace=namespace, queries=[by_cause()["blocked intake"]], status=Status.TRIAL, actor="a")
    set_status(namespace=namespace, queries=[by_cause()["stuck thermostat"]], status=Status.RETIRED, actor="a")
    sampled = sample_template(add_template(namespace, OVERHEATING.replace("intake blocked?", "screen blocked?")))
    assert (sampled.added, sampled.updated) == (2, 1)
    assert [query.status for query in sampled.outdated] == ["trial"]
    assert sorted(Query.objects.values_list("status", flat=True)) == ["pending"] * 2 + ["retired"] * 2 + ["trial"]


def test_the_job_samples_each_approved_version_in_its_own_namespace(namespace, outsider):
    draft = add_template(namespace, draft=True)
    with within(outsider):
        add_template(outsider)
    sample_due()
    assert not Query.objects.exists()
    with pytest.raises(Refused, match="not approved"):
        sample_template(draft)
    with within(outsider):
        assert Query.objects.count() == 3
        add_template(outsider, symptoms=["It boils"])
        sample_due()
        assert list(Query.objects.values_list("text", flat=True)) == ["It boils"] * 3


def test_queries_that_came_in_a_file_are_not_made_again(namespace, outsider, tmp_path):
    sample_template(add_template(namespace))
    (file := tmp_path / "queries.xlsx").write_bytes(export_queries(format="xlsx"))
    assert command("import_queries", "--namespace", outsider.slug, file).code == 0
    with within(outsider):
        assert (sample_template(add_template(outsider)).added, Query.objects.count()) == (0, 3)


def test_a_reviewer_samples_from_the_templates_page(namespace, client_as):
    page = f"/admin/knowledge/diagnostictemplate/{add_template(namespace).pk}/"
    assert client_as(Role.VIEWER).post(f"{page}sample/").status_code == 403
    client = client_as(Role.REVIEWER)
    assert f"{page}sample/" in client.get(page).text
    listed = client.post(f"{page}sample/", follow=True).text
    assert "overheating: 3 paths; added 3 pending queries." in listed
    assert "worn impeller" in listed


def test_the_command_samples_templates_where_there_is_no_document(namespace):
    add_template(namespace)
    ran = command("sample_queries", "--namespace", namespace.slug)
    assert (ran.code, ran.out) == (0, "overheating: 3 paths; added 3 pending queries.\n")
