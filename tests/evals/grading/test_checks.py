"""The checks beyond facts."""

import pytest

from evals.domain.replies import Reply, Source
from evals.domain.spec import QuerySpec
from evals.grading.checks import grade
from integrations.entailment.client import entail
from tests.support.assistant import RIGHT, command

COOLING = Source(
    "c-7", "cooling-manual", "Cooling System.pdf", 4, "Tighten the cover to 8 Nm. Never reuse a torn gasket."
)
FUEL = Source("f-1", "fuel-manual", "Fuel", text="The rail holds 300 kPa.")


def verdict(answer="Yes.", sources=(FUEL, COOLING), confidence=None, latency_ms=100, **checks):
    return grade(QuerySpec(query="q", **checks), Reply(answer, confidence, sources, latency_ms), entail)


@pytest.mark.parametrize(
    ("expected", "limit", "passed"),
    [
        ("c-7", None, True),
        ("Cooling-Manual", 2, True),
        ("cooling system", None, True),
        (["nothing", "fuel"], 1, True),
        ("cooling-manual", 1, False),
        ("cooling", None, False),
        ("c-77", None, False),
    ],
)
def test_a_source_matches_by_id_or_title_within_its_rank(expected, limit, passed):
    assert verdict(expected_sources=[expected], max_source_rank=limit).passed is passed


@pytest.mark.parametrize(
    ("answer", "sources", "passed"),
    [
        ("Tighten it to 8 Nm [2].", (FUEL, COOLING), True),
        ("Tighten it to 8 Nm [source: Cooling System, p. 4].", (COOLING,), True),
        ("Tighten it to 8 Nm [3].", (FUEL, COOLING), False),
        ("Tighten it to 8 Nm [source: Ignition].", (COOLING,), False),
        ("Tighten it to 18 Nm [1].", (COOLING,), False),
        ('It says "never reuse a torn gasket".', (COOLING,), True),
        ('It says "always reuse the old gasket".', (COOLING,), False),
        ("Tighten it to 18 Nm [1].", (Source(title="Cooling"),), True),
        ("Tighten it to 8 Nm.", (), False),
        ("I couldn't find that in the manual.", (), True),
    ],
)
def test_citations_exist_and_the_sources_hold_what_is_said(answer, sources, passed):
    assert verdict(answer, sources, check_citations=True).passed is passed


@pytest.mark.parametrize(
    ("given", "passed"),
    [
        ({"answer": "First disconnect the battery.", "required_warnings": ["disconnect the battery"]}, True),
        ({"answer": "No need to disconnect the battery.", "required_warnings": ["disconnect the battery"]}, False),
        ({"answer": "The manual doesn't cover that.", "must_abstain": True}, True),
        ({"answer": "Use 25 Nm.", "must_abstain": True}, False),
        ({"answer": "[THINK]27 Nm[/THINK]", "forbidden_facts": ["35 Nm"]}, False),
        ({"max_latency_ms": 100}, True),
        ({"max_latency_ms": 99}, False),
        ({"confidence": 0.7, "min_confidence": 0.7}, True),
        ({"confidence": 0.6, "min_confidence": 0.7}, False),
        ({"min_confidence": 0.7}, False),
    ],
)
def test_warnings_abstention_and_limits(given, passed):
    assert verdict(**given).passed is passed


def test_a_run_reports_by_dimension(rig):
    rig.add("q", expected_sources=["cooling"], required_warnings=["let it cool"], check_citations=True)
    rig.assistant.default = {"answer": RIGHT, "sources": ["cooling"]}
    assert "By dimension: citation 1/1, facts 1/1, retrieval 1/1, safety 0/1" in command("nightly_eval").out


@pytest.mark.parametrize(
    ("answer", "checks", "outcome"),
    [
        ("Between 10.5 and 11 volts.", {"expected_facts": ["10.5", "11.0 V"]}, "passed"),
        ("No, oil makes the rubber swell.", {"reference_answer": "No. The rubber swells in oil."}, "passed"),
        ("No, never.", {"reference_answer": "No. The rubber swells in oil."}, "unsure"),
        ("Yes. The rubber swells in oil.", {"reference_answer": "No. The rubber swells in oil."}, "failed"),
        (RIGHT, {"reference_answer": "Remove the 3 bolts. Drain the tank."}, "passed"),
        (RIGHT, {"reference_answer": "Drain the tank. Remove the 3 bolts."}, "failed"),
        (RIGHT, {"reference_answer": "Drain the tank. Remove the 3 bolts.", "expected_facts": ["3 bolts"]}, "unsure"),
        (RIGHT, {"reference_answer": "Drain the tank. Remove 3 bolts.", "optional_claims": "Drain the tank"}, "passed"),
        ("I couldn't find that.", {"reference_answer": "Not in the manual."}, "passed"),
        (RIGHT, {"reference_answer": "Not in the manual."}, "failed"),
    ],
)
def test_what_a_reference_or_a_pair_of_facts_asks_for(answer, checks, outcome):
    assert verdict(answer, sources=(), **checks).outcome == outcome
