import numpy as np
import pytest
from aiohttp import web
from fastembed import TextEmbedding

from integrations.embeddings import LOCAL_MODEL, embed
from integrations.provider import ModelUnavailable


def test_the_local_model_puts_like_meanings_near_and_keeps_the_order():
    long, query, other = embed(["The motor gets too hot when it runs at low speed.", "engine overheats", "paint"])
    assert np.linalg.norm(query) == pytest.approx(1)
    assert query @ long > query @ other + 0.2


def test_the_mapped_copy_of_the_local_model_gives_the_originals_vectors(settings):
    [ours] = embed(["engine overheats"])
    original = TextEmbedding(LOCAL_MODEL, cache_dir=str(settings.PLANARA_MODEL_CACHE), threads=1)
    assert list(settings.PLANARA_MODEL_CACHE.glob("*-mapped/onnx/weights"))
    assert np.allclose(ours, next(iter(original.embed(["engine overheats"]))), atol=1e-6)


def test_many_texts_go_in_several_requests_and_none_is_empty(embeddings):
    vectors = embed(["", *(f"bolt {n}" for n in range(150))])
    assert vectors.shape == (151, 256)
    assert all(embeddings.texts)
    assert np.allclose(vectors[140], embed(["bolt 139"])[0])


@pytest.mark.parametrize(
    ("most", "status", "body"),
    [
        (32, 422, {"message": "batch size 64 > maximum allowed batch size 32", "code": 422, "type": "Validation"}),
        (32, 413, {"message": "batch size 64 > maximum allowed batch size 32", "code": 413, "type": "Validation"}),
        (10, 400, {"error": {"message": "batch size is invalid, it should not be larger than 10.: input.contents"}}),
    ],
)
def test_a_server_that_takes_fewer_texts_gets_smaller_batches(embeddings, serve, settings, most, status, body):
    texts, refused = [f"bolt {n}" for n in range(150)], []
    expected = embed(texts)

    async def limited(request):
        if len((await request.json())["input"]) <= most:
            return await embeddings.handle(request)
        refused.append(request)
        return web.json_response(body, status=status)

    settings.OPENAI_BASE_URL = serve(limited)
    assert np.array_equal(embed(texts), expected)
    assert len(refused) <= 3


def test_a_refusal_that_no_smaller_batch_mends_is_explained(embeddings):
    embeddings.error = 400
    with pytest.raises(ModelUnavailable, match="HTTP 400: no vectors today"):
        embed(["bolt"] * 100)


def test_a_refused_key_is_explained(embeddings):
    embeddings.error = 401
    with pytest.raises(ModelUnavailable, match="Check OPENAI_API_KEY"):
        embed(["bolt"])


@pytest.mark.parametrize(
    "body", ["<html>", '{"error": "busy"}', '{"data": []}', '{"data": [{"embedding": [NaN]}]}', '{"data": [1]}']
)
def test_a_reply_without_vectors_is_explained(embeddings, serve, settings, body):
    async def reply(request):
        return web.Response(text=body)

    settings.OPENAI_BASE_URL = serve(reply)
    with pytest.raises(ModelUnavailable, match="not one vector for each text"):
        embed(["bolt"])
