"""A suite with a held-out case, and an uploaded comparison with one draft passed and one waiting."""

import json

from evidence import recordings, reviews, suites
from evidence.comparisons import Plan, Setup
from evidence.models import ModelPrice
from tests.support.evidence import decide
from tests.support.provider import completion


def populate(namespace, mark):
    case = {"records": [{"id": mark, "text": mark}], "expected": [[mark, mark]], "rubric": mark, "task": mark}
    cases = json.dumps({mark: case, f"{mark} held": case | {"split": "held_out"}}).encode()
    suites.import_cases(namespace=namespace, name=mark, data=cases, filename="c.json", hold_out=False, actor=mark)

    def run(key, summary):
        draft = {"findings": [{"summary": summary, "evidence": [{"id": mark, "quote": mark}]}], "unanswered": [mark]}
        row = {"case_id": key, "response": completion(json.dumps(draft)) | {"model": mark}, "latency_ms": 900}
        return [("run.json", json.dumps([row]).encode())]

    setup = Setup(model=mark, version=mark)
    for key, hold_out, other in ((f"{mark} held", True, f"{mark}!"), (mark, False, mark)):
        recordings.upload(
            suite=suites.suite_named(mark),
            hold_out=hold_out,
            plan=Plan(baseline=setup, candidate=setup, notes=mark),
            baselines=run(key, mark),
            candidates=run(key, other),
            keep_verdicts=False,
            actor=mark,
        )
    decide(reviews.queue().get(case__key=mark), reason=mark, reviewer=mark)
    ModelPrice.objects.get_or_create(namespace=namespace, model=mark, input=1, output=2)
