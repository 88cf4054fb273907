import asyncio
import subprocess
import sys
from textwrap import dedent

import pytest

from core.errors import Refused
from evals.domain.replies import Question, Reply, Source, Usage
from evals.targets.functions import PythonFunction, reply_from


@pytest.fixture
def replies(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def ask(code, *questions, name="bot:ask", timeout_s=30):
        (tmp_path / "bot.py").write_text(dedent(code))

        async def ask_all(function):
            asked = (Question(one) if isinstance(one, str) else one for one in questions)
            return await asyncio.gather(*map(function.ask, asked))

        with PythonFunction(name, timeout_s=timeout_s) as function:
            return asyncio.run(ask_all(function))

    return ask


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_function_gets_history_and_vars_and_its_prints_go_to_standard_error(replies, kind, capfd):
    code = f"""
        {kind} ask(query, *, history, vars):
            print("thinking")
            return {{"answer": f"{{history[1]['content']}} {{query}} {{vars['model']}}", "sources": ["Manual"]}}
    """
    [reply] = replies(code, Question("Front?", vars={"model": "F150"}).followed_by("Rear?", after=Reply("3")))

    assert (reply.answer, reply.sources) == ("3 Rear? F150", (Source(title="Manual"),))
    assert capfd.readouterr() == ("", "thinking\n")


def test_a_function_of_the_query_alone_answers_all_but_follow_ups(replies):
    follow_up = Question("Front?").followed_by("Rear?", after=Reply("3"))
    plain, followed = replies("def ask(text): return text.upper()", "a", follow_up, name="bot.py:ask")

    assert plain.answer == "A"
    assert "takes no `history`" in followed.error


def test_the_teams_package_needs_no_init_file(tmp_path, monkeypatch):
    (tmp_path / "evals").mkdir()
    (tmp_path / "evals/rag.py").write_text("def ask(query): return 'theirs'")
    monkeypatch.chdir(tmp_path)
    with PythonFunction("evals.rag:ask") as function:
        assert asyncio.run(function.ask(Question("q"))).answer == "theirs"


def test_the_teams_packages_may_have_our_names(replies, tmp_path):
    (tmp_path / "core.py").write_text("BOLTS = '3 bolts'")

    assert replies("from core import BOLTS\ndef ask(query): return BOLTS", "a")[0].answer == "3 bolts"


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_an_exception_or_a_hang_costs_only_its_own_query(replies, kind):
    code = f"""
        import asyncio, time
        {kind} ask(query):
            if query == "hang":
                {"time.sleep(600)" if kind == "def" else "await asyncio.sleep(600)"}
            return {{"fine": "Yes."}}[query]
    """
    raised, hung, fine = replies(code, "other", "hang", "fine", timeout_s=1)

    assert raised.error == "The function raised KeyError: 'other' (bot.py, line 6)"
    assert "time limit of 1 s" in hung.error
    assert fine.answer == "Yes."


def test_a_process_that_dies_is_started_again(replies):
    died, fine = replies("import os\ndef ask(query): return query or os._exit(7)", "", "Yes.")

    assert (died.error, fine.answer) == ("The function's process ended with exit code 7.", "Yes.")


@pytest.mark.parametrize(
    ("name", "code", "said"),
    [
        ("bot", "", "MODULE:NAME"),
        ("nobody.here:ask", "", "no module nobody.here"),
        ("bot:ask", "def answer(query): ...", "Its functions are: answer"),
        ("bot:ask", "ask = 3", "not a function"),
        ("bot:ask", "def ask(query, model): ...", "'model'"),
        ("bot:ask", "import absent", r"No module named 'absent' \(bot.py, line 1\)"),
    ],
)
def test_a_name_that_leads_to_no_usable_function_is_refused(replies, name, code, said):
    with pytest.raises(Refused, match=said):
        replies(code, name=name)


@pytest.mark.parametrize(
    ("returned", "said"), [(None, "is None"), ({"text": "a"}, "keys are: text"), (" ", "blank"), (["a"], "a list")]
)
def test_what_is_no_answer_is_an_error(returned, said):
    assert said in reply_from(returned).error


def test_context_is_passages_and_usage_keeps_only_real_figures():
    reply = reply_from({"answer": "a", "context": ["3 bolts"], "usage": {"input_tokens": 5, "cost": float("nan")}})

    assert (reply.sources, reply.usage) == ((Source(title="3 bolts", text="3 bolts"),), Usage(input_tokens=5))


def test_it_needs_no_django():
    code = "import sys, evals.targets.functions; sys.exit('django' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
