"""The shipped evidence examples, as data that a test may change, and the steps that store and review them."""

import json

from evidence import recordings, reviews, suites
from evidence.comparisons import Plan
from evidence.drafts import gate_state_of
from evidence.gate import EXAMPLES
from evidence.models import Comparison


def example(name):
    return json.loads((EXAMPLES / f"{name}.json").read_text())


def draft_in(row):
    return json.loads(row["response"]["choices"][0]["message"]["content"])


def put_draft(row, draft):
    row["response"]["choices"][0]["message"]["content"] = json.dumps(draft)


def right_draft(request):
    """What a model that does well replies to a trial's request."""
    first = json.loads(request["messages"][1]["content"])["records"][0]["id"]
    return draft_in(example("baseline")["TFS".index(first[0])])


def import_suite(namespace, cases=None, *, hold_out=False):
    data = json.dumps(cases or example("cases")).encode()
    suites.import_cases(namespace=namespace, name="Yard", data=data, filename="c.json", hold_out=hold_out, actor="ann")
    return suites.suite_named("Yard")


def upload(*candidates, baseline=None, keep_verdicts=False, hold_out=False):
    def files(runs):
        return [("run.json", json.dumps(run).encode()) for run in runs]

    return recordings.upload(
        suite=suites.suite_named("Yard"),
        hold_out=hold_out,
        plan=Plan(),
        baselines=files([baseline or example("baseline")] * len(candidates)),
        candidates=files(candidates),
        keep_verdicts=keep_verdicts,
        actor="ann",
    )


def decide(draft, verdict="pass", *, reason="It follows.", reviewer="ann"):
    read = (draft.sha256, draft.criteria_sha256)
    reviews.review(draft=draft, verdict=verdict, reason=reason, read=read, reviewer=reviewer)


def pass_all():
    for draft in reviews.queue():
        decide(draft)


def gates():
    """The stored gates, which must be those that the offline gate gives."""
    stored = list(Comparison.objects.order_by("pk"))
    assert all(one.gate in ("", gate_state_of(one).gate) for one in stored)
    return [one.gate for one in stored]
