"""A stand-in for a provider's embedding model: texts that share words get near vectors."""

import zlib

from aiohttp import web
from django.db import connections

from facts import terms


class FakeEmbeddings:
    """`texts` is all that was embedded. Set `error` to a status to fail, or `dimensions` to change the vectors."""

    def __init__(self, otherwise=None):
        self.dimensions = 256
        self.error = None
        self.texts = []
        self.on_call = lambda: None
        self.otherwise = otherwise

    def vector(self, text):
        vector = [0] * self.dimensions
        for term in terms(text) or [""]:
            vector[zlib.crc32(term.encode()) % self.dimensions] += 1
        return vector

    async def handle(self, request):
        if not request.path.endswith("/embeddings"):
            return await self.otherwise(request)
        if self.error:
            error = {"error": {"message": "no vectors today"}}
            return web.json_response(error, status=self.error, headers={"retry-after-ms": "1"})
        texts = (await request.json())["input"]
        self.texts += texts
        self.on_call()
        return web.json_response({"data": [{"index": n, "embedding": self.vector(t)} for n, t in enumerate(texts)]})


def watch_transactions(embeddings):
    """A list that gets, for each call of the model, whether this thread had opened a transaction since."""
    own, seen = connections["default"], []
    depth = len(own.atomic_blocks)
    embeddings.on_call = lambda: seen.append(len(own.atomic_blocks) > depth)
    return seen
