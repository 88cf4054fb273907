import json
from collections import defaultdict
from uuid import uuid4

import jsonschema
import pytest
from drf_spectacular.plumbing import ComponentRegistry

from evals.models import Run
from evals.runs import worker
from evals.targets.store import save_target
from tenants.roles import Scope
from tests.support.assistant import WRONG, command


@pytest.fixture
def regressed(rig):
    rig.add("a", "b", "c")
    rig.lock()
    rig.assistant.script("b", WRONG)
    return rig


def test_queries_have_the_fields_of_an_export_and_filter_by_status(rig, api_client, tmp_path):
    [golden] = rig.add(
        "a", id="own", tags=["cooling"], expected_facts=[["gasket", "seal"]], optional_claims=["Go slowly"]
    )
    rig.add("b", status="pending")
    command("export_queries", "--namespace", "acme", tmp_path / "all.jsonl")
    lines = [json.loads(line) for line in (tmp_path / "all.jsonl").read_text().splitlines()]
    [listed] = api_client.get("/api/v1/queries?status=golden").json()["results"]
    assert listed.pop("query_id") == str(golden.pk)
    assert listed in lines and listed["optional_claims"] == ["Go slowly"]
    assert api_client.get("/api/v1/queries?status=").json()["count"] == 2
    assert "'golden'" in api_client.get("/api/v1/queries?status=gold").json()["fields"]["status"]


def test_a_run_reads_as_the_command_printed_it_with_its_results_paged(regressed, api_client):
    [printed] = command("nightly_eval", "--json").json["runs"]
    address = f"/api/v1/runs/{printed['id']}"
    assert printed.items() <= api_client.get(address).json().items()
    first = api_client.get(f"{address}?page_size=2").json()
    assert first["results"] + api_client.get(first["next"]).json()["results"] == printed["results"]
    assert [row["query"] for row in api_client.get(f"{address}?change=regression").json()["results"]] == ["b"]


def test_ci_starts_a_labelled_run_of_a_named_target_and_learns_its_exit_code(regressed, namespace, api_as):
    save_target(namespace=namespace, name="candidate", settings={"url": regressed.url}, actor="test")
    ci = api_as(Scope.RUNS)
    reply = ci.post("/api/v1/runs", {"target": "candidate", "label": "4f2a9c1"})
    assert (reply.status_code, reply.json()["ended"], reply.json()["exit_code"]) == (201, False, None)
    worker.carry_out_runs()
    run = ci.get(reply["Location"]).json()
    assert (run["ended"], run["exit_code"], run["label"], run["staging"]) == (True, 3, "4f2a9c1", True)
    assert run["progress"] == {"done": 3, "total": 3, "unattended": False}
    assert [row["id"] for row in ci.get("/api/v1/runs?label=4f2a9c1").json()["results"]] == [run["id"]]
    assert ci.get("/api/v1/queries").status_code == 403


def test_a_run_needs_no_body_and_one_that_waits_is_not_queued_twice(rig, api_client):
    assert api_client.post("/api/v1/runs").json()["id"] == api_client.post("/api/v1/runs", {}).json()["id"]


@pytest.mark.parametrize(
    "body",
    [{"target": "nope"}, {"target": ""}, {"taget": "default"}, {"url": "x"}, {"lock": True}, {"label": "x" * 201}],
)
def test_a_run_that_is_wrongly_asked_for_is_not_started(rig, api_client, body):
    assert api_client.post("/api/v1/runs", body).json()["fields"].keys() == body.keys()
    assert not Run.objects.exists()


def test_alerts_name_their_queries_and_filter_by_status(regressed, api_client):
    run = regressed.run()
    [alert] = api_client.get("/api/v1/alerts?status=open").json()["results"]
    assert (alert["type"], alert["run_id"]) == ("regression", str(run.pk))
    assert alert["query_ids"] == [str(regressed.query("b").pk)]
    assert api_client.get("/api/v1/alerts?status=resolved").json()["results"] == []


@pytest.mark.parametrize("route", ["queries", "runs", "runs/{run_id}", "alerts"])
def test_replies_are_as_the_schema_says(regressed, api_client, client, route):
    reply = api_client.get(f"/api/v1/{route}".format(run_id=regressed.run().pk)).json()
    schema = client.get("/api/v1/schema").json()
    shape = schema["paths"][f"/api/v1/{route}"]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
    assert reply["results"]
    jsonschema.validate(reply, {**shape, "components": schema["components"]})


@pytest.mark.parametrize(
    ("parameters", "status", "words"),
    [
        ("page_size=ten", 400, "page_size: "),
        ("page_size=0", 400, "page_size: "),
        ("page=0", 400, "page: "),
        ("status=%00", 400, "NUL"),
        ("page=2", 404, "no page 2"),
        ("status=golden&status=trial", 400, "status: give it only once"),
    ],
)
def test_a_bad_parameter_is_refused_as_the_schema_says(api_client, client, parameters, status, words):
    reply, schema = api_client.get(f"/api/v1/queries?{parameters}"), client.get("/api/v1/schema").json()
    assert reply.status_code == status and words in reply.json()["detail"]
    shape = schema["paths"]["/api/v1/queries"]["get"]["responses"][str(status)]["content"]["application/json"]["schema"]
    jsonschema.validate(reply.json(), {**shape, "components": schema["components"]})


def test_the_schema_is_valid_and_describes_every_route(db):
    assert command("spectacular", "--validate", "--fail-on-warn").code == 0


def test_no_two_shapes_in_the_schema_share_a_name(client, monkeypatch):
    """The generator would let the first stand for both, and say nothing."""
    shapes, register = defaultdict(set), ComponentRegistry.register_on_missing

    def note(registry, component):
        shapes[component.name].add(json.dumps(component.schema, sort_keys=True))
        register(registry, component)

    monkeypatch.setattr(ComponentRegistry, "register_on_missing", note)
    described = client.get("/api/v1/schema").json()["components"]["schemas"]
    assert "Status" in shapes
    for name in shapes.keys() & described.keys():
        assert len(shapes[name]) == 1, name
        assert json.loads(*shapes[name]).get("properties", {}).keys() == described[name].get("properties", {}).keys()


def test_an_unknown_route_is_answered_in_json(api_client):
    reply = api_client.post("/api/v1/runs/")
    assert (reply.status_code, "none ends in a slash" in reply.json()["detail"]) == (404, True)


def test_queries_results_and_new_runs_take_a_tag(rig, api_client):
    rig.add("a", tags=["pump"]), rig.add("b")
    run = rig.run()
    for address in ("/api/v1/queries?tag=pump", f"/api/v1/runs/{run.pk}?tag=pump"):
        assert [row["query"] for row in api_client.get(address).json()["results"]] == ["a"]
    assert "Did you mean pump?" in api_client.post("/api/v1/runs", {"tags": ["pumps"]}).json()["fields"]["tags"]
    queued = api_client.post("/api/v1/runs", {"tags": ["pump"]}).json()
    worker.work_on_due_runs(seconds=30)
    done = api_client.get(f"/api/v1/runs/{queued['id']}").json()
    assert (done["staging"], done["tags"], done["count"]) == (True, ["pump"], 1)


def test_every_route_refuses_by_name_a_parameter_that_its_schema_lacks(api_client):
    paths = api_client.get("/api/v1/schema").json()["paths"]
    assert len(paths) > 10
    for path, operations in paths.items():
        address = path.replace("{run_id}", str(uuid4())).replace("{upload_id}", "1")
        for method, operation in operations.items():
            known = [one["name"] for one in operation.get("parameters", ()) if one["in"] == "query"]
            reply = getattr(api_client, method)(f"{address}?{'&'.join(f'{name}=' for name in [*known, 'staus'])}")
            assert (reply.status_code, list(reply.json()["fields"])) == (400, ["staus"]), path
