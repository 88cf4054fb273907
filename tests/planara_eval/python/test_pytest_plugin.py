"""Runs pytest in a team's project, which has its own `core` and `evals`."""

import json
import os
import subprocess
import sys
from textwrap import dedent
from xml.etree import ElementTree

import pytest

from planara_eval.package_names import ROOT

BOLTS = {"query": "How many bolts?", "expected_facts": ["3 bolts"]}
REAR = {"query": "And the rear?", "expected_facts": ["2 bolts"]}
QUERIES = [
    BOLTS | {"tags": ["cooling"]},
    BOLTS | {"id": "wröng", "expected_facts": ["4 bolts"]},
    {"id": "unsure", "query": "How many bolts?", "rubric": "Is polite."},
    {"id": "no-checks", "query": "How many bolts?"},
    {"id": "blank", "query": "Nothing?", "forbidden_facts": ["4 bolts"]},
    BOLTS | {"id": "raises", "query": "Unknown?"},
    *(BOLTS | {"id": status, "query": "Unknown?", "status": status} for status in ("pending", "retired", "trial")),
    REAR | {"id": "live", "history": ["How many bolts?"]},
    REAR | {"id": "written", "history": [{"role": "assistant", "content": "Remove the 3 bolts."}]},
    BOLTS | {"id": "json", "vars": {"model": "F40"}, "expected_sources": ["F40"], "reply_conditions": ["route == 'a'"]},
]
ASSISTANT = """
    def ask(query, *, history, vars):
        if history and history[-1] == {"role": "assistant", "content": "Remove the 3 bolts."}:
            return "The rear has 2 bolts."
        answer = {"How many bolts?": "Remove the 3 bolts.", "Nothing?": ""}[query]
        return {"answer": answer, "sources": [vars.get("model", "manual")], "route": "a"}
    """
HEADER = "import asyncio, sys, pytest\nfrom core.rag import ask\n"


@pytest.fixture
def run(tmp_path):
    """Gives pytest's output, and each test's outcome and message."""
    for name in ("core", "evals"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").touch()
    (tmp_path / "core/rag.py").write_text(dedent(ASSISTANT))
    (tmp_path / "evals/golden.jsonl").write_text("\n".join(map(json.dumps, QUERIES)))
    (tmp_path / "evals/one.csv").write_text("id,question,expected\none,How many bolts?,3 bolts\n")

    def run(*options, **modules):
        for name, code in modules.items():
            (tmp_path / f"evals/{name}.py").write_text(HEADER + dedent(code))
        environ = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST", "DJANGO"))}
        environ |= {"PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-P", "-m", "pytest", "-p", "planara_eval.pytest_plugin", "--junit-xml=out.xml"]
        ran = subprocess.run([*command, *options], cwd=tmp_path, env=environ, capture_output=True, text=True)
        cases = ElementTree.parse(tmp_path / "out.xml").iter("testcase")
        return ran.stdout, {one.get("name"): (one[0].tag, one[0].text) if len(one) else ("passed", "") for one in cases}

    return run


GOLDEN = """
    @pytest.mark.planara("golden.jsonl")
    def test(golden):
        golden.check(ask)
        assert "django" not in sys.modules
    """


def test_each_query_is_a_test_and_only_a_pass_passes(run):
    _, tests = run(test_it=GOLDEN)
    assert {name[5:-1]: outcome for name, (outcome, _) in tests.items()} == {
        **dict.fromkeys(["how-many-bolts", "live", "written", "json"], "passed"),
        **dict.fromkeys(["wrong", "unsure", "no-checks", "blank", "raises"], "failure"),
        **dict.fromkeys(["pending", "retired", "trial"], "skipped"),
    }
    evidence = ("[failed] fact: 4 bolts", "answer: Remove the 3 bolts.", "golden.jsonl, line 2")
    assert all(part in tests["test[wrong]"][1] for part in evidence)
    assert tests["test[unsure]"][1].startswith("unsure") and "rag.py" in tests["test[raises]"][1]


def test_k_picks_by_words_and_tags_under_xdist(run):
    _, tests = run("-p", "xdist", "-n", "2", "-k", "cooling or live", test_it=GOLDEN)
    assert tests == {"test[how-many-bolts]": ("passed", ""), "test[live]": ("passed", "")}


def test_async_functions_and_fixtures_work_and_misuse_fails(run):
    code = """
        pytestmark = pytest.mark.planara("one.csv")
        async def later(query):
            await asyncio.sleep(0)
            return ask(query, history=[], vars={})
        @pytest.fixture
        def assistant(): return lambda query: (piece for piece in ("3 ", "bolts"))
        def test_fixture(golden, assistant): golden.check(assistant)
        def test_async(golden): golden.check(later)
        def test_awaited(golden): asyncio.run(golden.acheck(later))
        def test_in_a_loop(golden):
            async def body(): golden.check(later)
            asyncio.run(body())
        def test_forgot(golden): pass
        def test_text(golden): golden.check("3 bolts")
        def test_signature(golden): golden.check(lambda query, model: "3 bolts")
        """
    _, tests = run(test_it=code)
    failed = {name: message for name, (outcome, message) in tests.items() if outcome != "passed"}
    assert (len(tests), len(failed)) == (7, 3)
    assert "never called" in failed["test_forgot[one]"] and "not a str" in failed["test_text[one]"]
    assert "'model'" in failed["test_signature[one]"]


def test_a_bad_file_or_mark_is_explained(run, tmp_path):
    (tmp_path / "evals/bad.csv").write_text("query,expected_facts,max_latency_ms\nA?,3 bolts,5\nB?,3 bolts,soon\n")
    (tmp_path / "evals/idle.csv").write_text("query,status\nA?,pending\n")
    files = {f"test_{name}": GOLDEN.replace("golden.jsonl", f"{name}.csv") for name in ("bad", "idle", "missing")}
    out, _ = run(**files, test_bare=GOLDEN.replace('("golden.jsonl")', ""))
    for said in (
        "bad.csv, row 3, column “max_latency_ms”",
        "idle.csv has only pending and retired queries",
        "missing.csv: No such file",
        "the mark takes one file",
    ):
        assert said in out


def test_other_peoples_tests_load_nothing_more_and_keep_their_packages(run, tmp_path):
    (tmp_path / "jobs").mkdir()
    (tmp_path / "jobs/nightly.py").touch()
    code = """
        import jobs.nightly
        def test():
            loaded = {name for name in sys.modules if name.startswith(("planara_eval", "django", "pydantic"))}
            assert loaded == {"planara_eval", "planara_eval.pytest_plugin", "planara_eval.package_names"}
        """
    assert run(test_it=code)[1] == {"test": ("passed", "")}
