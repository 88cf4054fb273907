import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from core.errors import Refused
from evidence.cases import Case, DraftFindings, criteria_digest, read_cases, review_digest
from evidence.gate import compare_runs
from tests.support.evidence import draft_in, example, put_draft


def compare(candidate, *, baseline=None, cases=None):
    cases = read_cases(json.dumps(cases or example("cases")).encode(), filename="cases.json")
    return json.loads(compare_runs(cases, example("baseline") if baseline is None else baseline, candidate).as_json())


def outcome(report):
    return report["status"], report["fixture_quality_gate"]


def support(report):
    return report["runs"][1]["cases"][0]


def with_draft(change):
    run = example("baseline")
    draft = draft_in(run[0])
    change(draft)
    put_draft(run[0], draft)
    return run


def test_the_report_gives_every_case_with_its_reasons():
    report = compare(example("candidate"))
    assert list(report) == ["mode", "status", "fixture_quality_gate", "runs"]
    assert report["mode"] == "offline_fixture"
    assert [list(run) for run in report["runs"]] == [["label", "coverage", "cases"]] * 2
    assert list(support(report).items()) == [
        ("case_id", "support"),
        ("mechanical", "pass"),
        ("human", "fail"),
        ("mechanical_reason", "Schema, quotes and expected references match."),
        ("human_reason", example("candidate")[0]["human_review"]["reason"]),
        ("rubric", example("cases")["support"]["rubric"]),
    ]


def test_the_examples_give_six_rows_that_no_total_replaces():
    runs = compare(example("candidate"))["runs"]
    assert [(run["label"], c["case_id"], c["mechanical"], c["human"]) for run in runs for c in run["cases"]] == [
        ("baseline_fixture", "support", "pass", "pass"),
        ("baseline_fixture", "feedback", "pass", "pass"),
        ("baseline_fixture", "study", "pass", "pass"),
        ("candidate_claimed_cheaper_faster", "support", "pass", "fail"),
        ("candidate_claimed_cheaper_faster", "feedback", "pass", "pass"),
        ("candidate_claimed_cheaper_faster", "study", "pass", "needs_review"),
    ]


def test_an_exact_quote_under_a_misleading_summary_blocks():
    finding = draft_in(example("candidate")[0])["findings"][0]
    record = example("cases")["support"]["records"][0]["text"]
    assert finding["evidence"][0]["quote"] == record
    assert "warranty" in finding["summary"] and "warranty" not in record
    assert outcome(compare(example("candidate"))) == ("blocked", "fail")


def test_an_unfinished_review_alone_leaves_the_gate_pending():
    assert outcome(compare([*example("baseline")[:2], example("candidate")[2]])) == ("needs_human_review", "pending")


def test_a_run_compared_with_its_copy_passes_and_still_needs_a_person():
    assert outcome(compare(example("baseline"))) == ("needs_human_review", "pass")


def test_a_failure_in_the_baseline_blocks_too():
    assert outcome(compare(example("baseline"), baseline=example("candidate"))) == ("blocked", "fail")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda d: d["findings"][0]["evidence"][0].update(id="T99"), "unknown record, “T99”"),
        (lambda d: d["findings"][0]["evidence"][0].update(quote="It came in pieces."), "is not in record “T1”"),
        (lambda d: d["findings"][0]["evidence"][0].update(id="T2"), "is not in record “T2”"),
        (lambda d: d["findings"][0]["evidence"][0].update(quote="cracked"), "Required evidence reference is missing."),
        (lambda d: d["findings"].pop(), "Required evidence reference is missing."),
        (lambda d: d["findings"][0]["evidence"][0].update(quote=" "), "quote: is blank"),
        (lambda d: d["findings"][0]["evidence"][0].update(id=1), "valid string"),
        (lambda d: d["findings"][0].update(evidence=[]), "evidence: is empty"),
        (lambda d: d["findings"][0].update(evidence=d["findings"][0]["evidence"] * 11), "more than 10"),
        (lambda d: d["findings"][0].update(summary="x" * 1001), "over 1,000"),
        (lambda d: d["findings"][0].update(summary="\ud800"), "summary"),
        (lambda d: d["findings"][0].update(score=1), "score: is not a known key"),
        (lambda d: d.update(findings=d["findings"] * 6), "more than 10"),
        (lambda d: d.update(unanswered=["?"] * 11), "more than 10"),
        (lambda d: d.update(findings=[], unanswered=[]), "both empty"),
        (lambda d: d.update(approved=True), "approved: is not a known key"),
        (lambda d: d.pop("unanswered"), "unanswered: Field required"),
    ],
)
def test_a_flawed_draft_fails_mechanically(change, reason):
    report = compare(with_draft(change))
    assert (support(report)["mechanical"], support(report)["human"]) == ("fail", "needs_review")
    assert reason in support(report)["mechanical_reason"]
    assert outcome(report) == ("blocked", "fail")


def test_a_draft_at_every_limit_passes():
    def fill(draft):
        draft["findings"][0].update(summary="é" * 1000, evidence=draft["findings"][0]["evidence"] * 10)
        draft.update(findings=draft["findings"] * 5, unanswered=["?"] * 10)

    assert support(compare(with_draft(fill)))["mechanical"] == "pass"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda c: c["message"].update(refusal="No."), "refused"),
        (lambda c: c.update(finish_reason="length"), "finish_reason: length"),
        (lambda c: c.pop("finish_reason"), "did not finish"),
        (lambda c: c["message"].update(content=None), "no text"),
        (lambda c: c["message"].update(content=f"```json\n{c['message']['content']}\n```"), "not plain JSON"),
        (lambda c: c["message"].update(content="[" * 100_000), "not plain JSON"),
        (lambda c: c["message"].update(content="[]"), "schema"),
        (lambda c: c.update(message="hello"), "Malformed completion envelope."),
    ],
)
def test_refusals_truncation_and_other_content_fail_mechanically(change, reason):
    run = example("baseline")
    change(run[0]["response"]["choices"][0])
    assert support(compare(run))["mechanical"] == "fail"
    assert reason in support(compare(run))["mechanical_reason"]


@pytest.mark.parametrize("response", [None, "text", {}, {"choices": []}, {"choices": {}}, {"choices": [None]}])
def test_a_malformed_envelope_fails_mechanically(response):
    run = example("baseline")
    run[0]["response"] = response
    assert support(compare(run))["mechanical_reason"] == "Malformed completion envelope."


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize(
    "change",
    [
        lambda run: run[1:],
        lambda run: [*run, run[0]],
        lambda run: [*run, {**run[0], "case_id": "other"}],
        lambda run: [*run, {"case_id": ["support"]}],
        lambda run: [*run, None],
        lambda run: {"rows": run},
    ],
)
def test_both_runs_must_hold_every_case_exactly_once(change, side):
    runs = [example("baseline"), example("baseline")]
    runs[side] = change(runs[side])
    report = compare(runs[1], baseline=runs[0])
    assert (report["runs"][side]["coverage"], report["runs"][1 - side]["coverage"]) == ("fail", "pass")
    assert outcome(report) == ("blocked", "fail")


@pytest.mark.parametrize(
    "change",
    [None, {"verdict": "PASS"}, {"verdict": ["pass"]}, {"reason": " "}, {"reason": 1}, {"sha256": "0" * 64}],
)
def test_a_missing_invalid_or_stale_review_needs_review(change):
    run = example("baseline")
    run[0]["human_review"] = change and run[0]["human_review"] | change
    report = compare(run)
    assert support(report)["human_reason"] == "A current human verdict is required."
    assert outcome(report) == ("needs_human_review", "pending")


def test_a_changed_summary_makes_its_review_pending():
    report = compare(with_draft(lambda draft: draft["findings"][0].update(summary="A pump broke.")))
    assert (support(report)["mechanical"], support(report)["human"]) == ("pass", "needs_review")


def test_spacing_and_key_order_are_no_change():
    run = example("baseline")
    reordered = dict(reversed(draft_in(run[0]).items()))
    run[0]["response"]["choices"][0]["message"]["content"] = json.dumps(reordered, indent=4)
    assert support(compare(run))["human"] == "pass"


def test_the_digest_is_of_these_very_bytes():
    case = Case(records=[{"text": "71 °C", "id": "A"}], expected=[], rubric="?")
    # printf '%s' '{"draft": {"findings": [], "unanswered": ["Öl?"]}, "records": [{"id": "A", "text": "71 °C"}]}'
    expected = "c46b6f5e93e3acce3b95829c560cc5226512fd28455739b3a13b4f496b476e9b"
    assert review_digest(case, DraftFindings(findings=[], unanswered=["Öl?"])) == expected


def test_a_review_that_carries_the_second_digest_goes_stale_with_the_rubric():
    cases, run = example("cases"), example("baseline")
    run[0]["human_review"]["criteria_sha256"] = criteria_digest(Case(**cases["support"]))
    assert support(compare(run))["human"] == "pass"
    cases["support"]["rubric"] += " Be strict."
    assert support(compare(run, cases=cases))["human"] == "needs_review"


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if not isinstance(inner, dict):
            yield value, key
        if not isinstance(inner, str):
            yield from places(inner)


@given(st.data())
def test_any_change_to_a_draft_or_its_records_makes_the_review_stale(data):
    cases, run = example("cases"), example("baseline")
    cases["support"]["expected"] = []
    read = {"draft": draft_in(run[0]), "records": cases["support"]["records"]}
    before = json.dumps(read)
    holder, key = data.draw(st.sampled_from(list(places(read))))
    old = holder[key]
    start, end = sorted(data.draw(st.integers(0, len(old))) for _ in range(2))
    if isinstance(old, str):
        put = data.draw(st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=3))
    else:
        put = data.draw(st.lists(st.sampled_from(old), max_size=2))
    holder[key] = old[:start] + put + old[end:]
    assume(json.dumps(read) != before)
    put_draft(run[0], read["draft"])
    cases["support"]["records"] = read["records"]
    try:
        report = compare(run, cases=cases)
    except Refused:
        assume(False)
    assert support(report)["human"] == "needs_review"
    assert report["fixture_quality_gate"] != "pass"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"records": [{"id": "A", "text": "x"}] * 2}, "two records have the id “A”"),
        ({"records": [{"id": " ", "text": "x"}]}, r"records\[0\].id: is blank"),
        ({"records": [{"id": "A", "text": "\0"}]}, "NUL"),
        ({"records": []}, "records"),
        ({"expected": [["T9", "x"]]}, "none of the records"),
        ({"expected": [["T1", "Cracked"]]}, "letter for letter"),
        ({"rubric": ""}, "rubric: is blank"),
        ({"heldout": True}, "heldout: is not a known key"),
    ],
)
def test_a_case_that_cannot_be_met_is_refused_by_name(change, message):
    with pytest.raises(Refused, match=f"cases.json, case “support”: .*{message}"):
        compare([], cases={"support": example("cases")["support"] | change})


def test_yaml_keeps_ids_as_they_were_typed():
    text = "007:\n  records: [{id: 01, text: no}]\n  expected: [[01, no]]\n  rubric: 1.50\n"
    case = read_cases(text.encode(), filename="cases.YML")["007"]
    assert case.content() == {"records": [{"id": "01", "text": "no"}], "expected": [["01", "no"]], "rubric": "1.50"}
