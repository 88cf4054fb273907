import asyncio
import os

import psutil

from evals.domain.replies import Reply, Source
from evals.domain.spec import QuerySpec
from evals.grading import pool
from evals.grading.checks import grade

SPEC = QuerySpec(
    query="Bolts?", expected_facts=[["3 bolts", "71 °C"]], expected_sources=["Cooling"], min_confidence=0.5
)
REPLIES = [
    Reply(f"Remove\u2028the {number} bolts.\n", number / 5, (Source(title="Cooling"),), 12) for number in range(6)
] + [Reply(error="down")]


def test_a_second_process_gives_the_same_verdicts_and_its_death_costs_none(monkeypatch):
    here, others = [], set(psutil.Process().children())
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    monkeypatch.setattr(pool, "grade", lambda spec, reply: here.append(reply) or grade(spec, reply))

    async def scene():
        async with pool.GraderPool() as grader, asyncio.timeout(60):

            def everything():
                here.clear()
                return asyncio.gather(*(grader.grade(SPEC, reply) for reply in REPLIES))

            grader.expect(pool.MANY)
            while (elsewhere := await everything()) and here:
                await asyncio.sleep(0.05)
            [second] = set(psutil.Process().children()) - others
            second.kill()
            return elsewhere, await everything()

    elsewhere, after_its_death = asyncio.run(scene())
    assert elsewhere == after_its_death == [grade(SPEC, reply) for reply in REPLIES]
    assert here == REPLIES
    assert set(psutil.Process().children()) <= others
