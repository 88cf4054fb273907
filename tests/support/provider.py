"""A stand-in for an OpenAI-compatible provider, behind a real HTTP server."""

import json

from aiohttp import web


def completion(content, *, finish_reason="stop", tokens=100, **message):
    return {
        "model": "fake-1",
        "choices": [{"finish_reason": finish_reason, "message": {"role": "assistant", "content": content, **message}}],
        "usage": {"prompt_tokens": tokens - 10, "completion_tokens": 10, "total_tokens": tokens},
    }


class FakeProvider:
    """`reply` is text for the model to say, a dict for it to say as JSON, a whole `completion`, a (status, message)
    error, or a function of the request's body that returns one of these."""

    def __init__(self):
        self.reply = ""
        self.requests = []

    async def handle(self, request):
        body = await request.json()
        self.requests.append(body)
        reply = self.reply(body) if callable(self.reply) else self.reply
        if isinstance(reply, tuple):
            status, message = reply
            return web.json_response({"error": {"message": message}}, status=status, headers={"retry-after-ms": "1"})
        if isinstance(reply, dict) and reply.keys() & {"choices", "error", "data"}:
            return web.json_response(reply)
        return web.json_response(completion(reply if isinstance(reply, str) else json.dumps(reply)))
