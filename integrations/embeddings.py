"""Turns texts into vectors, with the local model or with the provider's."""

import asyncio
import json
import shutil
import tempfile
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from integrations.provider import ModelUnavailable, explained, new_client, status_of

if TYPE_CHECKING:
    import fastembed

Vectors = NDArray[np.float32]

LOCAL_MODEL, GRAPH = "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"
# With these two, a request stays under OpenAI's limits even at two tokens a character.
MAX_CHARS = 2000
PER_REQUEST = 64
# Some servers take only 32 or 10 texts. Each words its refusal differently, so any of these halves the batch.
TOO_MANY = (400, 413, 422)
MAX_DIMENSIONS = 16_000  # pgvector's
_loading = threading.Lock()


def model_name() -> str:
    return settings.PLANARA_EMBEDDING_MODEL or LOCAL_MODEL


def embed(texts: Sequence[str]) -> Vectors:
    """One row of length 1 for each text. Raises `ModelUnavailable`."""
    if not texts:
        return np.empty((0, 0), dtype=np.float32)
    inputs = [text.strip()[:MAX_CHARS] or "." for text in texts]
    if settings.PLANARA_EMBEDDING_MODEL:
        # Use a new thread, because an event loop may already run in the caller's.
        with ThreadPoolExecutor(1) as thread:
            vectors = thread.submit(asyncio.run, _from_provider(inputs)).result()
    else:
        vectors = _locally(inputs)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.float32(1e-12))


def _locally(texts: list[str]) -> Vectors:
    with _loading:
        model = _local_model()
    # A batch is padded to its longest text, so texts of like length go together.
    order = np.argsort([len(text) for text in texts], kind="stable")
    vectors = np.array(list(model.embed([texts[place] for place in order], batch_size=16)), dtype=np.float32)
    return vectors[np.argsort(order)]


@cache
def _local_model() -> "fastembed.TextEmbedding":
    # These take a second to load, and most commands never need them.
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    if all(known["model"] != LOCAL_MODEL for known in TextEmbedding.list_supported_models()):
        TextEmbedding.add_custom_model(
            LOCAL_MODEL, PoolingType.MEAN, normalization=True, sources=ModelSource(hf=LOCAL_MODEL), dim=384
        )
    cache_dir = Path(settings.PLANARA_MODEL_CACHE)
    mapped = cache_dir / f"{LOCAL_MODEL.replace('/', '--')}-mapped"
    try:
        if not mapped.exists():
            TextEmbedding(LOCAL_MODEL, cache_dir=str(cache_dir), lazy_load=True)  # downloads it
            # The cache may be read-only, or another process may have made the copy first.
            with suppress(OSError):
                _copy_for_mapping(cache_dir, mapped)
        own = str(mapped) if mapped.exists() else None
        # With more threads, a short query waits for them to wake whenever the machine is busy.
        return TextEmbedding(LOCAL_MODEL, cache_dir=str(cache_dir), threads=1, specific_model_path=own)
    except Exception as error:  # The hub, its HTTP client and the runtime each raise their own.
        raise ModelUnavailable(
            f"The embedding model {LOCAL_MODEL} could not be downloaded from Hugging Face into "
            f"{settings.PLANARA_MODEL_CACHE}. Check the connection and that folder's permissions, copy the folder from "
            "another machine, or set PLANARA_EMBEDDING_MODEL to use your provider's model."
        ) from error


def _copy_for_mapping(cache_dir: Path, target: Path) -> None:
    """The same model with its weights in a file of their own. The runtime maps that, which saves 80 MB a process."""
    import onnxruntime
    from huggingface_hub import try_to_load_from_cache

    if not isinstance(graph := try_to_load_from_cache(LOCAL_MODEL, GRAPH, cache_dir=cache_dir), str):
        return
    with tempfile.TemporaryDirectory(dir=cache_dir) as folder:
        draft = Path(folder, "model")
        shutil.copytree(Path(graph).parents[1], draft, ignore=shutil.ignore_patterns("*.onnx"))
        options = onnxruntime.SessionOptions()
        # An optimised graph may suit only this processor, and the folder may be copied to another machine.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.optimized_model_filepath = str(draft / GRAPH)
        options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "weights")
        onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        draft.rename(target)


async def _from_provider(texts: list[str]) -> Vectors:
    import openai

    rows, start, size = [], 0, PER_REQUEST
    async with new_client(retries=2) as client:
        while batch := texts[start : start + size]:
            request = {"model": model_name(), "input": batch, "encoding_format": "float"}
            try:
                rows.append(_read(await client.post("/embeddings", body=request, cast_to=str), len(batch)))
                start += len(batch)
            except openai.APIError as error:
                if len(batch) == 1 or status_of(error) not in TOO_MANY:
                    raise ModelUnavailable(f"PLANARA_EMBEDDING_MODEL gave no vectors. {explained(error)}") from None
                size = len(batch) // 2
    if len({batch.shape[1] for batch in rows}) > 1:
        raise _unusable()
    return np.concatenate(rows)


def _read(body: str, count: int) -> Vectors:
    try:
        data = sorted(json.loads(body)["data"], key=lambda row: row.get("index", 0))
        vectors = np.array([row["embedding"] for row in data], dtype=np.float32)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise _unusable() from None
    is_whole = vectors.ndim == 2 and len(vectors) == count and 0 < vectors.shape[1] <= MAX_DIMENSIONS
    if not is_whole or not np.isfinite(vectors).all():
        raise _unusable()
    return vectors


def _unusable() -> ModelUnavailable:
    return ModelUnavailable(
        "The provider's reply is not one vector for each text. "
        "Check that PLANARA_EMBEDDING_MODEL names an embedding model, and that OPENAI_BASE_URL ends in /v1."
    )
