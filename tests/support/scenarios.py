"""A diagnostic query, and an assistant that knows its scenario."""

import asyncio
from collections import defaultdict

from aiohttp import web

from tests.support.diagnosticians import reply

OVERHEATING = {
    "query": "The engine overheats at idle",
    "type": "diagnostic",
    "scenario": {
        "telemetry": {"coolant_c": 104},
        "path": "overheating",
        "diagnosis": "worn impeller",
        "repair_confidence": 0.8,
        "spare_checks": 0,
        "steps": [
            {"check": "Is pilot water flowing?", "finding": "No water comes out.", "rules_out": ["stuck thermostat"]},
            {"check": "Is the intake blocked?", "finding": "The intake is clear.", "rules_out": ["blocked intake"]},
        ],
    },
}


def overheating(**scenario):
    return {**OVERHEATING, "scenario": {**OVERHEATING["scenario"], **scenario}}


class Diagnostician:
    """Serves `scenario` with `fault`, and keeps its place by session alone."""

    def __init__(self, rig, serve, **target):
        self.scenario, self.fault, self.breaks_in_turn = OVERHEATING["scenario"], "", None
        self.sessions = defaultdict(list)
        rig.set_target(url=serve(self.handle), **target)
        [self.query] = rig.add(OVERHEATING["query"], type="diagnostic", expected_facts=[], scenario=self.scenario)

    async def handle(self, request):
        body = await request.json()
        session = body.get("session_id") or f"issued-{len(self.sessions)}"
        self.sessions[session].append(body)
        turn = len(self.sessions[session])
        await asyncio.sleep(0)
        if turn == self.breaks_in_turn:
            return web.Response(status=400, text="no")
        return web.json_response({**reply(self.scenario, self.fault, turn - 1), "session": session})
