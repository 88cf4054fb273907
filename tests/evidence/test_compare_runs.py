import json

import pytest
from django.core.management import call_command, get_commands

from core.errors import Refused
from evidence.gate import EXAMPLES, main
from tests.support.evidence import example
from tests.support.processes import start

CASES, BASELINE, CANDIDATE = (str(EXAMPLES / f"{name}.json") for name in ("cases", "baseline", "candidate"))


def test_it_needs_no_settings_and_writes_nothing(tmp_path):
    env = {"HOME": tmp_path, "PLANARA_HOME": tmp_path / "home", "DATABASE_URL": "unusable", "PYTHONIOENCODING": "ascii"}
    process = start("compare_runs", CASES, BASELINE, CANDIDATE, env=env, cwd=tmp_path)
    out, err = process.communicate()
    assert (process.returncode, json.loads(out)["status"]) == (3, "blocked")
    assert err.startswith("Illustrative")
    assert list(tmp_path.iterdir()) == []


def test_refused_input_exits_1_with_one_line(tmp_path):
    process = start("compare_runs", CASES, BASELINE, tmp_path / "none.json", env={})
    out, err = process.communicate()
    assert (process.returncode, out, err.count("\n")) == (1, "", 1)
    assert "none.json" in err


def test_django_knows_it_too(capsys):
    assert "compare_runs" in get_commands()
    call_command("compare_runs", CASES, BASELINE, BASELINE)
    assert json.loads(capsys.readouterr().out)["fixture_quality_gate"] == "pass"


def test_the_table_is_marked_as_illustrative_and_authorises_nothing(capsys):
    assert main(["--example", "--table"]) == 3
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("Illustrative") and "measure no model" in lines[0]
    assert lines[5].split() == ["candidate_claimed_cheaper_faster", "support", "pass", "fail"]
    assert lines[-1].startswith("Quality gate: fail. Status: blocked. No status authorises")


def test_a_pending_gate_exits_4_and_a_reason_cannot_steer_the_terminal(tmp_path, capsys):
    run = example("baseline")
    run[0]["human_review"].update(verdict="needs_review", reason="\x1b[2J \ud800")
    (path := tmp_path / "run.json").write_text(json.dumps(run))
    assert main([CASES, "--table", BASELINE, str(path), "--labels", "old", "new"]) == 4
    assert "- new, support: \\u001b[2J \\ud800" in capsys.readouterr().out


def test_no_cases_is_no_pass(tmp_path):
    (path := tmp_path / "cases.json").write_text("{}")
    with pytest.raises(Refused, match="holds no cases"):
        main([str(path), BASELINE, BASELINE])


def test_two_files_are_bad_usage():
    with pytest.raises(SystemExit, match="2"):
        main([CASES, BASELINE])
