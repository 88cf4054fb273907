"""Every job of the tick, on what a night leaves behind."""

from django.utils.module_loading import import_string

from diagnosis.models import Diagnosis
from tenants.scoping import within
from tests.support.assistant import WRONG, Rig


def test_every_job_finds_its_work_with_no_namespace_in_scope(outsider, serve, receiver, embeddings, settings, caplog):
    with within(outsider):
        rig = Rig.connect(outsider, serve)
        rig.add("How many bolts?")
        rig.lock()
        receiver.channel(outsider)
        rig.assistant.default = WRONG
        rig.run()
    for job in settings.PLANARA_JOBS:
        import_string(job)()
    assert [record.getMessage() for record in caplog.records if record.levelname == "ERROR"] == []
    with within(outsider):
        assert (receiver.events[0], Diagnosis.objects.get().state) == ("eval_regression_detected", "done")
