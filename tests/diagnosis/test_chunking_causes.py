import pytest

from diagnosis.diagnoses import diagnose_run
from tests.support.manuals import shelve
from tests.support.outboard import diagnosed, reply

NO_IDEA = "I could not find the answer in the manuals."
DRAIN = ("How do I store the engine?", "drain the vapor separator")
SENTENCE = {
    "start": ("Vapor separator drain", "Before you store the engine, open the valve and drain the"),
    "end": ("Vapor separator drain", "vapor separator into a can."),
    "more": ("Vapor separator drain", "Take the can to a collection point."),
}
HEAD = "Starboard engine:\n\n| Part | Rated tightening torque |\n|---|---|\n| Spark plug | 25 Nm |"
TABLE = {
    "head": ("Fasteners", HEAD),
    "rows": ("", "| Drain plug | 27 Nm |"),
    "last": ("", "| Propeller nut | 55 Nm |\n| Anode | 8 Nm |"),
}
WHOLE = "\n".join(text for _, text in TABLE.values())
ANODE = ("Starboard engine: what is the rated tightening torque of the anode?", "8 Nm")


def ours(sections, name):
    return {"chunk_id": name, "title": sections[name][0], "text": sections[name][1]}


@pytest.mark.parametrize("returned", ["start", "end", "more"])
def test_a_cut_sentence_is_chunking_though_its_heading_has_the_facts_words(rig, embeddings, returned):
    shelve(rig.namespace, SENTENCE)
    diagnosis = diagnosed(rig, *DRAIN, reply("Open the valve.", ours(SENTENCE, returned)))
    assert diagnosis.root_cause == "chunking", diagnosis.evidence
    assert [place.chunk_id for place in diagnosis.findings.miss.split_across] == ["start", "end"]


@pytest.mark.parametrize(
    "given", [{"chunk_id": "list"}, {"id": "theirs", "text": f"{SENTENCE['start'][1]} {SENTENCE['end'][1]}"}]
)
def test_a_cut_sentence_is_no_excuse_for_a_target_that_had_the_fact_whole(rig, embeddings, given):
    shelve(rig.namespace, SENTENCE | {"list": ("Checklist", "To store the engine, drain its vapor separator.")})
    assert diagnosed(rig, *DRAIN, reply("Open the valve.", given)).root_cause == "generation"


@pytest.mark.parametrize("returned", [["head"], ["head", "last"]])
def test_a_row_far_from_its_header_is_chunking_and_no_wrong_expectation(rig, embeddings, returned):
    shelve(rig.namespace, TABLE)
    diagnosis = diagnosed(rig, *ANODE, reply("It is 25 Nm.", *(ours(TABLE, name) for name in returned)))
    assert diagnosis.root_cause == "chunking", diagnosis.evidence
    assert [place.chunk_id for place in diagnosis.findings.miss.split_across] == ["head", "last"]


def test_a_cut_table_is_no_excuse_for_a_target_that_had_it_whole(rig, embeddings):
    shelve(rig.namespace, TABLE)
    assert diagnosed(rig, *ANODE, reply("It is 25 Nm.", {"id": "theirs", "text": WHOLE})).root_cause == "generation"


@pytest.mark.parametrize(("before", "cause"), [(TABLE, "generation"), ({"whole": ("Fasteners", WHOLE)}, "chunking")])
def test_a_row_that_speaks_for_itself_is_chunking_only_if_the_cut_came_with_the_failure(rig, embeddings, before, cause):
    shelve(rig.namespace, before)
    rig.add("Propeller nut torque?", expected_facts=["55 Nm"])
    rig.assistant.default = "It is 55 Nm."
    rig.lock()
    shelve(rig.namespace, TABLE)
    rig.assistant.default = reply(NO_IDEA, ours(TABLE, "last"))
    [diagnosis] = diagnose_run(namespace=rig.namespace, run=rig.run(), actor="test")
    assert diagnosis.root_cause == cause, diagnosis.evidence
