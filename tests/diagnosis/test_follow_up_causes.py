from diagnosis.diagnoses import diagnose_run
from tests.support.manuals import shelve

MANUAL = {
    "tyres": ("Tyres", "The rear tyre takes 2.2 bar."),
    "axle": ("Axle nuts", "Tighten the rear axle nut to 40 Nm."),
    "rack": ("Rack", "Tighten the rear rack to 40 Nm."),
}


def test_a_follow_up_is_diagnosed_as_the_whole_question_is(rig, embeddings):
    shelve(rig.namespace, MANUAL)
    rig.add("And the rear?", history=["How tight is the front axle nut?"], expected_facts=["40 Nm"])
    rig.add("How tight is the rear axle nut?", expected_facts=["40 Nm"])
    rig.assistant.default = {"answer": "It takes 2.2 bar.", "sources": [{"chunk_id": "tyres"}]}
    follow_up, whole = diagnose_run(namespace=rig.namespace, run=rig.run(), actor="test")
    assert follow_up.root_cause == whole.root_cause != "unknown"
    assert [one.findings.miss.stated_in[0].chunk_id for one in (follow_up, whole)] == ["axle", "axle"]
