from datetime import timedelta

from django.db import connection
from django.db.models import F
from django.utils import timezone

from diagnosis.models import Diagnosis, Fix, Proposal
from evals.grading.reviews import answer_digest
from evals.models import Alert, Entailments, Result, Run
from evals.reviews import review_answer
from planara_eval.operations import retention
from tenants.models import Namespace
from tenants.scoping import within
from tests.support.assistant import RIGHT, WRONG, command


def age(days):
    earlier = timedelta(days=days)
    Run.objects.update(created_at=F("created_at") - earlier, finished_at=F("finished_at") - earlier)
    Alert.objects.update(resolved_at=F("resolved_at") - earlier)


def test_old_runs_go_unless_something_that_lasts_refers_to_them(rig, monkeypatch, settings):
    monkeypatch.setattr(retention, "RUNS_KEPT", 1)
    rig.add("pump")
    locked, reviewed = rig.lock(), rig.result("pump")
    review_answer(result=reviewed, digest=answer_digest(reviewed.first), verdict="pass", reason="ok", reviewer="r")
    rig.assistant.script("pump", *[WRONG] * 4, RIGHT)
    regressed, _mended = rig.run(), rig.run()
    assert regressed.exit_code == 3
    Proposal.objects.create(namespace=rig.namespace, run=regressed, started_at=regressed.finished_at)
    Diagnosis.objects.create(namespace=rig.namespace, result=regressed.results.get(), query=rig.query("pump"))
    rig.run(url=rig.url)
    fixed = Fix.objects.create(namespace=rig.namespace, run=rig.run(), details={}, confidence=1).run
    latest = rig.run()
    age(days=100)
    young = rig.run(url=rig.url)

    assert command("prune", "--days", 101).out == "Deleted nothing.\n"
    assert command("prune", "--days", 90, "--dry-run").out == "Would delete runs: 3, alerts: 1.\n"
    assert Run.objects.count() == 8

    settings.PLANARA_RETENTION_DAYS = 90
    retention.prune_due()
    connection.check_constraints()
    assert set(Run.objects.all()) == {locked, reviewed.run, fixed, latest, young}
    assert (Result.objects.count(), Alert.objects.count()) == (5, 0)
    rig.assistant.script("pump", WRONG)
    assert rig.result("pump").change == "regression"


def test_old_scores_of_the_entailment_model_go(namespace):
    for days in (100, 1):
        at = timezone.now() - timedelta(days=days)
        Entailments.objects.create(namespace=namespace, digest=str(days), scores={}, at=at)
    assert command("prune", "--days", 90).out == "Deleted entailments: 1.\n"
    assert Entailments.objects.get().digest == "1"


def test_the_job_visits_only_namespaces_with_something_due(
    namespace, outsider, settings, django_assert_max_num_queries
):
    settings.PLANARA_RETENTION_DAYS = 90
    retention.prune_due()
    Entailments.objects.create(namespace=namespace, digest="a", scores={}, at=timezone.now() - timedelta(days=100))
    with django_assert_max_num_queries(3):
        retention.prune_due()
    Namespace.objects.update(pruned_at=F("pruned_at") - retention.PRUNE_EVERY)
    retention.prune_due()
    assert not Entailments.objects.exists()


def test_pruning_needs_an_age(db):
    assert [command("prune", *options).code for options in ([], ["--days", 0], ["--days", -1])] == [2, 2, 2]


def test_a_backlog_does_not_keep_another_namespace_from_being_pruned(namespace, outsider, settings, monkeypatch):
    settings.PLANARA_RETENTION_DAYS, at = 90, timezone.now() - timedelta(days=100)
    for owner in (namespace, outsider):
        with within(owner):
            Entailments.objects.bulk_create(Entailments(namespace=owner, digest=n, scores={}, at=at) for n in "abc")
    monkeypatch.setattr(retention, "BATCH", 1)
    monkeypatch.setattr(retention.queue, "stopping", iter([False, False, True]).__next__)
    retention.prune_due()
    assert Entailments.objects.count() == 2
    with within(outsider):
        assert Entailments.objects.count() == 2
