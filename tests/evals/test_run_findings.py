from evals import run_findings
from evals.models import Alert
from tenants.roles import Role
from tests.support.assistant import RIGHT, WRONG, command

FEWER = "Replies have fewer sources: typically 2, down from 8, in 16 of 16 queries."


def replying(answer, sources, **more):
    return {"answer": answer, "sources": [{"title": f"Part {n}"} for n in range(sources)], **more}


def cut_sources(rig):
    rig.add_many(16)
    rig.assistant.default = replying(RIGHT, 8)
    rig.lock()
    rig.assistant.default = replying(RIGHT, 2)
    for number in range(3):
        rig.assistant.script(f"q{number}", replying(WRONG, 2))


def test_a_finding_leads_the_alert_and_every_report(rig, receiver, tmp_path, client_as):
    receiver.channel(rig.namespace)
    cut_sources(rig)
    files = {name: tmp_path / name for name in ("markdown", "html", "junit")}
    ran = command("nightly_eval", "--namespace", "acme", *(f"--{name}={path}" for name, path in files.items()))
    assert ran.out.index(f"{FEWER} This explains 3 queries that got worse.") < ran.out.index("Queries: 16")
    assert all(FEWER in path.read_text() for path in files.values())
    alert = Alert.objects.get(type="regression")
    assert alert.message == f"{FEWER} 3 golden queries regressed. The change explains them all."
    sent = receiver.got[0].json["data"]
    assert (sent["message"], sent["findings"][0]["explains"]) == (alert.message, 3)
    for page in (f"evals/run/{alert.run_id}/change/", f"evals/alert/{alert.pk}/change/", "diagnosis/diagnosis/"):
        assert FEWER in client_as(Role.VIEWER).get(f"/admin/{page}").text


def test_regressions_outside_the_sample_are_explained_too(rig, monkeypatch):
    monkeypatch.setattr(run_findings, "SAMPLE", 6)
    cut_sources(rig)
    rig.assistant.default = replying(WRONG, 2)
    [finding] = rig.run().summary.findings
    assert (finding.compared, len(set(finding.query_ids)), len(finding.query_ids)) == (6, 16, 16)


def test_a_new_model_is_named_though_nothing_got_worse_and_is_no_alert(rig):
    rig.add_many(16)
    rig.assistant.default = replying(RIGHT, 1, model="small")
    rig.lock()
    assert rig.run().summary.findings == []
    rig.assistant.default = replying(RIGHT, 1, model="large")
    [run] = command("nightly_eval", "--namespace", "acme", "--json").json["runs"]
    [finding] = run["findings"]
    assert (run["exit_code"], finding["kind"], finding["before"], finding["now"]) == (0, "model", "small", "large")


def test_a_baseline_file_shows_refusals_and_says_nothing_of_sources_that_it_lacks(rig, tmp_path):
    cut_sources(rig)
    file = tmp_path / "baseline.json"
    assert command("export_baseline", "--namespace", "acme", file).code == 0
    rig.assistant.scripts.clear()
    rig.assistant.default = replying("I could not find the answer in the manuals.", 8)
    [run] = command("nightly_eval", "--namespace", "acme", "--baseline", file, "--json").json["runs"]
    assert [finding["kind"] for finding in run["findings"]] == ["refusals"]
