import asyncio
import os
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from textwrap import dedent

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals.domain.replies import Reply
from evals.domain.spec import QuerySpec
from evals.grading import checks
from planara_eval import grade
from planara_eval.package_names import NAMES, ROOT
from planara_eval.python import client

RIGHT = "Remove the 3 bolts."


def test_a_failure_shows_its_evidence():
    result = grade("Remove the 4 bolts.", query="How many bolts?", expected_facts=["3 bolts"])
    [check] = result.checks
    assert (result.outcome, check.outcome, check.expected, check.reader) == ("failed", "failed", "3 bolts", "rules")
    assert "4" in check.quote and check.quote == result.answer[slice(*check.span)]
    assert "[failed] fact: 3 bolts" in str(result) and check.reason in str(result)


@pytest.mark.parametrize(
    ("answer", "given", "outcome"),
    [
        (RIGHT, {"expected_facts": {"3 bolts"}}, "passed"),
        (RIGHT, {"forbidden_facts": "3 bolts"}, "failed"),
        (RIGHT, {"rubric": "Is polite."}, "unsure"),
        (RIGHT, {"max_latency_ms": 100}, "error"),
        (RIGHT, {"max_latency_ms": 100, "latency_ms": 20.5}, "passed"),
        (RIGHT, {"must_match": r"\d bolts", "reply_conditions": "confidence > `0.5`", "confidence": 0.9}, "passed"),
        (" ", {"forbidden_facts": "4 bolts"}, "error"),
    ],
)
def test_only_a_pass_is_true(answer, given, outcome):
    result = grade(answer, **given)
    assert (result.outcome, bool(result)) == (outcome, outcome == "passed")
    assert all(bool(check) == (check.outcome == "passed") for check in result.checks)


def test_the_entailment_model_reads_a_paraphrase_and_the_sources():
    result = grade("Never work on the unit while it is plugged in.", expected_facts="Unplug the unit before working.")
    assert [check.reader for check in result.checks] == ["model"]
    grounded = grade("Remove the 4 bolts.", context=[RIGHT], check_citations=True)
    assert [check.kind for check in grounded.checks if not check] == ["grounding"]


def test_a_model_that_is_missing_is_an_error_until_its_variable_is_mended(monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setenv("PLANARA_ENTAILMENT_MODEL", str(tmp_path))
        assert "set PLANARA_ENTAILMENT_MODEL" in grade("Fill it with water first.", reference_answer="Prime it.").error
    assert grade("Fill it with water first.", reference_answer="Prime it.").outcome != "error"


def test_a_frameworks_documents_are_sources():
    @dataclass
    class Document:
        page_content: str
        metadata: dict

    assert grade(RIGHT, sources=[Document(RIGHT, {"source": "pump.pdf"})], expected_sources="pump")


@pytest.mark.parametrize(
    ("given", "kind", "said"),
    [
        ({"expected_fact": "x"}, TypeError, "no keyword 'expected_fact'. Did you mean expected_facts"),
        ({"answer": None}, TypeError, "answer must be a str, not NoneType"),
        ({"expected_facts": [b"x"]}, TypeError, "expected_facts can't hold a bytes"),
        ({"expected_facts": ["x", {"a": 1}]}, TypeError, r"expected_facts\[1\]: should be a valid string"),
        ({"query": ["x"]}, TypeError, "query: should be a valid string"),
        ({"must_abstain": "perhaps"}, TypeError, "must_abstain: should be a valid boolean"),
        ({"sources": [{"body": "x"}]}, TypeError, r"sources\[0\] must be a text"),
        ({"latency_ms": "slow"}, TypeError, "latency_ms must be a number"),
        ({"forbidden_facts": float("nan")}, ValueError, "forbidden_facts holds NaN"),
        ({"confidence": 80}, ValueError, "confidence must be from 0 to 1"),
        ({"expected_facts": "---"}, ValueError, "expected_facts: .+ no word or number"),
        ({"must_match": "("}, ValueError, r"must_match\[0\]"),
        ({"max_source_rank": 1}, ValueError, "max_source_rank needs expected_sources"),
        ({"expected_facts": []}, ValueError, "nothing to check"),
    ],
)
def test_bad_input_is_named(given, kind, said):
    with pytest.raises(kind, match=said):
        grade(**{"answer": RIGHT, "expected_facts": "3 bolts"} | given)


@given(st.text(max_size=40))
def test_any_text_gets_the_verdict_of_a_run(text):
    answer = f"{text.replace(chr(0), '')}\n{RIGHT}"
    in_a_run = checks.grade(QuerySpec(query="q", expected_facts="3 bolts"), Reply(answer))
    result = grade(answer, query="q", expected_facts="3 bolts")
    assert result.answer == answer and (in_a_run.needs_model or result.outcome == in_a_run.outcome)


def test_threads_and_a_running_loop_each_get_their_own_result():
    async def in_a_loop(count):
        return grade(f"Remove the {count} bolts.", expected_facts="3 bolts").outcome

    with ThreadPoolExecutor(2) as threads:
        outcomes = list(threads.map(lambda count: asyncio.run(in_a_loop(count)), [3, 4] * 10))
    assert outcomes == ["passed", "failed"] * 10


def test_a_process_that_died_is_replaced():
    grade(RIGHT, expected_facts="3 bolts")
    for process in client._pool._idle:
        process.child.kill()
        process.child.wait()
    assert grade(RIGHT, expected_facts="3 bolts")


def test_it_works_in_a_django_project_with_our_package_names_and_leaves_nothing(tmp_path):
    for name in NAMES:
        (tmp_path / f"{name}.py").write_text("THEIRS = True")
    script = f"""
        import os, sys, core
        from planara_eval import grade
        assert grade("Fill it with water first.", reference_answer="Prime it.").outcome != "error"
        if not os.fork():
            os._exit(0 if grade({RIGHT!r}, expected_facts="3 bolts") else 1)
        assert os.wait()[1] == 0 and grade({RIGHT!r}, expected_facts="3 bolts")
        import evals, facts
        assert core.THEIRS and evals.THEIRS and facts.THEIRS and not {{"django", "pydantic"}} & sys.modules.keys()
        """
    environ = {"PYTHONPATH": f"{tmp_path}:{ROOT}", "DJANGO_SETTINGS_MODULE": "core", "PLANARA_HOME": f"{tmp_path}/home"}
    environ = os.environ | environ
    subprocess.run([sys.executable, "-c", dedent(script)], cwd=tmp_path, env=environ, check=True)
    assert {path.stem for path in tmp_path.iterdir()} - {"__pycache__"} == set(NAMES)


def test_the_command_runs_with_a_teams_core_first_on_the_path(tmp_path):
    (tmp_path / "core.py").touch()
    command = [sys.executable, "-c", "from planara_eval.cli import main; main()", "compare_runs", "--help"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True)


def test_every_installed_package_is_among_the_names():
    include = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]["find"]["include"]
    assert {name.rstrip("*") for name in include} == {*NAMES, "planara_eval"}
