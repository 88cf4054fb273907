"""A stand-in for a provider's embedding model: texts that share words get near vectors."""

import zlib

from aiohttp import web

from facts import terms


class FakeEmbeddings:
    """`texts` is all that was embedded. Set `error` to a status to fail, or `dimensions` to change the vectors."""

    def __init__(self, otherwise=None):
        self.dimensions = 256
        self.error = None
        self.texts = []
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
        return web.json_response({"data": [{"index": n, "embedding": self.vector(t)} for n, t in enumerate(texts)]})
