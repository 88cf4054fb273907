"""Each folder in `files` holds what one release's commands wrote. None is ever written again."""

import json
import os
import tomllib
from pathlib import Path

import pytest

from evals.models import Query
from tests.support.assistant import WRONG, command
from tests.support.evidence import example, gates, import_suite, upload

FILES = Path(__file__).with_name("files")
VERSION = tomllib.loads((FILES.parents[2] / "pyproject.toml").read_text())["project"]["version"]
RELEASES = pytest.mark.parametrize("folder", sorted(FILES.glob("*/")), ids=lambda folder: folder.name)
FORMATS = ("csv", "xlsx", "json", "jsonl", "yaml")
ACME = ("--namespace", "acme")
QUERIES = [
    {"id": "0042", "query": "How many bolts?", "status": "golden", "expected_facts": [["3 bolts", "three screws"]]},
    {
        "query": '=HYPERLINK("x"); Öl,\nwie viel?',
        "status": "approved",
        "type": "specification",
        "tags": ["oil", "F 150"],
        "vars": {"model": "F150", "year": 2020},
        "expected_facts": ["3,5 L", "0042", "N/A", "A | B", "C:\\kit \\| D"],
        "forbidden_facts": ["1.50"],
        "required_warnings": ["let it cool"],
        "expected_sources": [["Lubrication", "oil-1"]],
        "max_source_rank": 3,
        "check_citations": True,
        "max_latency_ms": 9000,
        "min_confidence": 0.5,
    },
    {"query": "Who won?", "status": "retired", "must_abstain": True},
    {"query": "Dry?", "status": "pending", "reference_answer": "No. It burns out.", "rubric": "Polite,\nand short."},
    {
        "query": "It overheats",
        "status": "pending",
        "scenario": {
            "diagnosis": "worn impeller",
            "telemetry": {"coolant_c": 104},
            "steps": [{"check": ["Is water flowing?", "Any flow?"], "finding": "no", "rules_out": ["thermostat"]}],
        },
    },
]
# For releases after 0.1.0.
NEWER = [
    {
        "query": "And the rear?",
        "status": "pending",
        "history": [{"role": "user", "content": "Front?"}, {"role": "assistant", "content": "2.4 bar."}],
        "reference_answer": "Use 2.9 bar. Check it cold.",
        "optional_claims": ["Check it cold."],
        "must_match": [r"\d | bar"],
        "must_not_match": ["psi"],
        "reply_conditions": ["route == 'manuals'"],
    }
]


def succeed(*arguments):
    ran = command(*arguments)
    assert ran.code == 0, ran.err


def record(folder, rig, scratch):
    given = scratch / "given.jsonl"
    given.write_text("\n".join(map(json.dumps, QUERIES + NEWER * (VERSION != "0.1.0"))))
    succeed("import_queries", *ACME, given)
    assert rig.run(lock=True).state == "complete"
    succeed("export_baseline", *ACME, folder / "baseline.json")
    for name in FORMATS:
        succeed("export_queries", *ACME, folder / f"queries.{name}")
    import_suite(rig.namespace)
    succeed("export_comparison", *ACME, upload(example("baseline"), keep_verdicts=True).pk, folder / "comparison")


def test_this_version_has_its_files(rig, tmp_path):
    folder = FILES / VERSION
    if os.environ.get("RECORD") and not folder.exists():
        record(folder, rig, tmp_path)
    assert folder.exists(), "Run this test with RECORD=1."


@RELEASES
@pytest.mark.parametrize("name", FORMATS)
def test_exported_queries_come_back_whole(namespace, folder, name):
    succeed("import_queries", *ACME, folder / f"queries.{name}")
    expected = QUERIES + NEWER * (folder.name != "0.1.0")
    stored = {query.spec.query: query.spec for query in Query.objects.all()}
    assert len(stored) == len(expected)
    for given in expected:
        spec = stored[given["query"]]
        assert spec == type(spec).model_validate({"id": spec.id} | given)


@RELEASES
def test_a_baseline_file_still_shows_a_regression(rig, folder):
    succeed("import_queries", *ACME, folder / "queries.jsonl")
    rig.assistant.script("How many bolts?", WRONG)
    ran = command("nightly_eval", "--baseline", folder / "baseline.json", "--json")
    assert (ran.code, ran.json["runs"][0]["baseline_pass_rate"]) == (3, 1)
    assert [one["change"] for one in ran.json["runs"][0]["results"] if one["status"] == "golden"] == ["regression"]


@RELEASES
def test_an_exported_comparison_keeps_its_verdicts(namespace, folder):
    files = folder / "comparison"
    succeed("import_cases", *ACME, "--suite", "Yard", files / "cases.json")
    sides = ("--baseline", files / "baseline-01.json", "--candidate", files / "candidate-01.json")
    command("import_trials", *ACME, "--suite", "Yard", *sides, "--keep-verdicts")
    assert gates() == ["pass"]
