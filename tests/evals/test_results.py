from evals.baselines import accept_results
from evals.models import Result
from evals.results import ListPosition, ResultSelection, counts, listed, place_of, rows
from tests.evals.test_reviews import ODD, review
from tests.support.assistant import RIGHT, WRONG


def texts(run, **chosen):
    return [row.text for row in rows(list(listed(run, ResultSelection(**chosen)).values_list("pk", flat=True)))]


def test_the_worst_come_first_each_with_its_reason(rig):
    rig.add("fine", "wavers", "breaks")
    rig.lock()
    rig.add("is new")
    rig.assistant.scripts = {"wavers": [WRONG, RIGHT], "breaks": [WRONG], "is new": [WRONG]}
    run = rig.run()
    assert texts(run) == ["breaks", "is new", "wavers", "fine"]
    assert texts(run, show="failed", q="NEW is") == ["is new"]
    assert rows([listed(run, ResultSelection())[0].pk])[0].miss["expected"] == "3 bolts"


def test_a_failure_leaves_the_list_to_sort_once_edited_retired_or_accepted(rig):
    queries = rig.add_many(5)
    rig.assistant.default = WRONG
    run = rig.run()
    rig.edit("q1", expected_facts=["4 bolts"])
    rig.edit("q2", status="retired")
    accept_results(run=run, query_ids=[queries[3].pk], actor="ann")
    assert texts(run, show="unsorted") == ["q0", "q4"]
    assert (counts(run, ResultSelection())["unsorted"], counts(run, ResultSelection())["failed"]) == (2, 5)
    first, _, retired, _, last = Result.objects.all()
    assert place_of(retired, ResultSelection("unsorted")) == ListPosition(None, 2, first.pk, last.pk)
    assert place_of(last, ResultSelection("unsorted")) == ListPosition(2, 2, first.pk, None)


def test_an_accepted_failure_that_was_mended_is_to_sort_when_it_regresses(rig):
    rig.add("pump")
    rig.assistant.default = WRONG
    locked = rig.lock()
    rig.assistant.default = RIGHT
    rig.run(), rig.run()
    rig.assistant.default = WRONG
    run = rig.run()
    assert (texts(run, show="unsorted"), texts(locked, show="unsorted")) == (["pump"], [])
    accept_results(run=run, query_ids=[rig.query("pump").pk], actor="ann")
    assert texts(run, show="unsorted") == []


def test_so_is_one_that_a_reviewer_passed(rig):
    rig.add("pump")
    rig.assistant.default = ODD
    rig.lock()
    review(Result.objects.get(), "pass")
    rig.assistant.default = WRONG
    run = rig.run()
    assert texts(run, show="unsorted") == texts(run, show="regression") == ["pump"]
    accept_results(run=run, query_ids=[rig.query("pump").pk], actor="ann")
    assert texts(run, show="unsorted") == []
