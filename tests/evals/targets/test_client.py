import asyncio
import socket
import time
from collections import Counter
from email.utils import formatdate

import pytest
from aiohttp import web

from evals.domain.replies import Question
from evals.targets import client
from evals.targets.client import open_assistant


@pytest.fixture
def short_waits(monkeypatch):
    monkeypatch.setattr(client, "WAITS_S", (0.01, 0.02, 0.04))
    monkeypatch.setattr(client, "OUTAGE_S", 0.08)
    monkeypatch.setattr(client, "FIRST_WAIT_S", 0.002)


class Server:
    """`trouble(number)` gives None to answer, "hang", a status, or a status and its Retry-After."""

    def __init__(self, trouble=lambda number: None, delay=0):
        self.trouble, self.delay = trouble, delay
        self.calls, self.times = [], []
        self.open = self.most_open = 0

    async def handle(self, request):
        number = int((await request.json())["query"])
        self.calls.append(number)
        self.times.append(time.monotonic())
        match self.trouble(number):
            case "hang":
                await asyncio.sleep(60)
            case (status, retry_after):
                return web.Response(status=status, headers={"Retry-After": str(retry_after)})
            case int(status):
                return web.Response(status=status, text=f"request {len(self.calls)}")
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        await asyncio.sleep(self.delay)
        self.open -= 1
        return web.json_response({"answer": f"answer {number}"})


@pytest.fixture
def run(serve, target, ask_all):
    def ask(server, count=200, again=True, slots=256, **settings):
        return ask_all(target(serve(server.handle), **settings), range(count), again=again, slots=slots)

    return ask


def unanswered(replies):
    return [number for number, reply in enumerate(replies) if reply.answer != f"answer {number}"]


def test_a_refused_connection_gives_one_plain_message(target, ask_all, short_waits):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        replies = ask_all(target(f"http://127.0.0.1:{bound.getsockname()[1]}/"), range(200), again=True)
    (message,) = {reply.error for reply in replies}
    assert "connection refused" in message


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [(401, "401"), (403, "403"), (404, "404"), ("hang", "timed out"), ((429, 86400), "over 60 s"), (429, "quota")],
)
def test_a_target_that_is_down_is_soon_left_alone(run, short_waits, trouble, cause):
    server = Server(lambda number: trouble)
    (message,) = {reply.error for reply in run(server, timeout_s=0.2 if trouble == "hang" else 10)}
    assert cause in message
    assert len(server.calls) < 100


def test_endless_server_errors_are_not_sent_every_query(run, short_waits):
    server = Server(lambda number: 500)
    (message,) = {reply.error for reply in run(server, count=5000)}
    assert "HTTP 500" in message
    assert len(server.calls) < 2500


@pytest.mark.parametrize(("trouble", "count"), [(500, 12), (400, 100), (403, 12), ("hang", 12)])
def test_bad_queries_at_the_start_cost_no_others_their_first_ask(run, short_waits, trouble, count):
    server = Server(lambda number: trouble if number < count else None)
    assert unanswered(run(server, again=False, timeout_s=0.5)) == list(range(count))


@pytest.mark.parametrize("bad", [range(40), range(100), range(60, 120)])
@pytest.mark.parametrize("trouble", [404, 500])
def test_probes_undo_a_wrong_verdict(run, short_waits, bad, trouble):
    assert unanswered(run(Server(lambda number: trouble if number in bad else None))) == list(bad)


def test_quick_errors_do_not_outvote_slow_answers(run):
    server = Server(lambda number: 404 if 0 < number < 30 else None, delay=0.2)
    assert unanswered(run(server, count=35, again=False)) == list(range(1, 30))


def test_a_two_second_blip_costs_no_answer(run):
    server = Server(lambda number: 502 if time.monotonic() < server.times[0] + 2 else None)
    assert unanswered(run(server, again=False)) == []


def test_a_target_that_comes_back_gets_another_chance(serve, target):
    server = Server(lambda number: 401)

    async def scenario(resolved):
        async with open_assistant(resolved, slots=asyncio.Semaphore(8)) as assistant:
            await asyncio.gather(*(assistant.ask(Question(str(number))) for number in range(100)))
            server.trouble = lambda number: None
            assistant.give_another_chance()
            return await asyncio.gather(*(assistant.ask(Question(str(number))) for number in range(100)))

    assert unanswered(asyncio.run(scenario(target(serve(server.handle))))) == []


@pytest.mark.parametrize(("trouble", "calls"), [(500, 3), ((503, 0.01), 3), (401, 1), (400, 1)])
def test_retries_are_bounded_and_only_for_what_may_pass(run, short_waits, monkeypatch, trouble, calls):
    monkeypatch.setattr(client, "WAITS_S", (0.01, 0.01, 10))
    server = Server(lambda number: trouble)
    assert run(server, count=1, again=False, retries=2)[0].error
    assert len(server.calls) == calls


@pytest.mark.parametrize("retry_after", [lambda: 2, lambda: formatdate(time.time() + 2, usegmt=True)])
def test_retry_after_is_waited_for_and_is_neither_latency_nor_timeout(run, retry_after):
    server = Server(lambda number: (429, retry_after()) if len(server.calls) == 1 else None)
    (reply,) = run(server, count=1, again=False, timeout_s=0.9)
    assert reply.answer == "answer 0"
    assert server.times[1] - server.times[0] > 0.95 > reply.latency_ms / 1000


def test_a_wait_of_a_day_is_an_error_at_once(run):
    server = Server(lambda number: (429, 86400))
    (reply,) = run(server, count=1)
    assert (reply.long_wait, server.calls) == (True, [0])


def test_retry_after_pauses_the_whole_target(run):
    server = Server(lambda number: (429, 0.5) if len(server.calls) == 1 else None, delay=0.1)
    assert unanswered(run(server, count=6, concurrency=2)) == []
    assert server.times[2] - server.times[0] >= 0.5


@pytest.mark.parametrize("refusal", [(429, 0.03), 429])
def test_a_rate_limited_target_answers_everything(run, short_waits, refusal):
    used = Counter()

    def limit(number):
        window = time.monotonic() // 0.03
        used[window] += 1
        return refusal if used[window] > 2 else None

    assert unanswered(run(Server(limit), count=40, again=False, retries=0)) == []


def test_one_query_that_is_always_throttled_costs_no_others(run):
    assert unanswered(run(Server(lambda number: (429, 0.01) if number == 3 else None), count=60)) == [3]


@pytest.mark.parametrize(("concurrency", "slots"), [(3, 256), (20, 3)])
def test_open_requests_are_limited_and_queueing_is_no_timeout(run, concurrency, slots):
    server = Server(delay=0.1)
    replies = run(server, count=20, again=False, concurrency=concurrency, slots=slots, timeout_s=0.5)
    assert (unanswered(replies), server.most_open) == ([], 3)


def test_no_slot_is_held_during_a_wait(run):
    server = Server(lambda number: 500 if len(server.calls) == 1 else None)
    run(server, count=2, slots=1)
    assert server.calls == [0, 1, 0]
