from diagnosis.models import Fix
from evals.models import Query
from evidence.reviews import queue
from knowledge.models import DiagnosticTemplate
from tenants.models import Namespace
from tenants.scoping import within
from tests.support.assistant import command


def test_the_demo_goes_round_the_whole_loop_and_can_be_repeated(db, embeddings, provider, client):
    for _ in range(2):
        ran = command("demo", "--no-serve")
        assert ran.code == 0, ran.out + ran.err
    assert "=== Regressions (2) ===" in ran.out
    assert "Reworded, and still right: What must I do before working near the flywheel?" in ran.out
    assert not provider.requests
    with within(Namespace.objects.get()):
        assert dict(Fix.objects.values_list("root_cause", "status")) == {
            "ontology": "verified",
            "wrong_expectation": "pending_review",
        }
        assert Query.objects.filter(status="pending").count() > 5
        assert queue().exists()
        paths = [path for template in DiagnosticTemplate.objects.all() for path in template.tree.paths()]
        assert {path.cause: path.steps[-1].finding for path in paths} == {
            "Blocked intake": "yes",
            "Worn impeller": "no",
            "Stuck thermostat": "yes",
            "Shift lever left in gear": "yes",
            "Flat battery": "yes",
            "Blown fuse": "yes",
        }
    words = ran.out.split("Log in as ")[1].split()
    page = client.post("/admin/login/", {"username": words[0], "password": words[4]}, follow=True)
    assert "Tern Outboards" in page.text
