"""A query that passed, was locked, and then regressed: real runs against a scripted assistant."""

from evals.models import Query, Run, RunRules, Upload
from evals.targets.store import save_target
from tests.support.assistant import RIGHT, TORQUE, UNSURE, WRONG, Rig
from tests.support.loopback import Loopback


def populate(namespace, mark):
    def reply(answer):
        source = {"chunk_id": mark, "document_id": mark, "title": mark, "text": f"{RIGHT} {mark}"}
        return {"answer": f"{answer} {mark}", "confidence": 0.8, "sources": [source]}

    with Loopback() as loopback:
        rig = Rig.connect(namespace, loopback.serve)
        staging = {"url": rig.url, "body": {"query": "{{query}}", "note": mark}}
        save_target(namespace=namespace, name=f"staging-{Query.objects.count()}", settings=staging, actor=mark)
        labels = {"type": mark, "tags": [mark], "vars": {"model": mark}}
        rig.add(f"How many bolts? {mark}", id=mark, forbidden_facts=[f"never {mark} again"], **labels)
        rig.add(f"Which gasket? {mark}", status="trial", expected_facts=[f"gasket {mark}"], **labels)
        rig.add(f"Which torque? {mark}", status="trial", **TORQUE, **labels)
        rig.assistant.script(f"Which torque? {mark}", reply(UNSURE))
        rig.assistant.default = reply(RIGHT)
        rig.lock()
        rig.assistant.default = reply(WRONG)
        Run.objects.filter(pk=rig.run().pk).update(started_by=mark, note=mark)
    RunRules.objects.get_or_create(namespace=namespace)
    Upload.objects.create(namespace=namespace, actor=mark, filename=mark, data=b"", status="golden")
