"""Runs a DeBERTa-v3 entailment model on ONNX Runtime. The hub has only its weights, so the graph is built here."""

import json
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open
from tokenizers import Tokenizer

Array = NDArray[Any]

MAX_TOKENS = 512
_WORDS = "deberta.embeddings.word_embeddings.weight"
# Plain 8-bit arithmetic ruins this network, whose activations have a few huge values. A Hadamard rotation of inputs
# and weights alike spreads those out, and leaves the product as it was.
_ROTATION = np.array([[(-1) ** (i & j).bit_count() for j in range(64)] for i in range(64)], dtype=np.float32) / 8
# Weights get 7 bits, so that no processor's 16-bit sums can overflow.
_LARGEST_WEIGHT, _LARGEST_INPUT = 63, 127


class Network:
    """Any number of threads may call `score` at once. Each call takes one core."""

    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        labels = {name.lower(): int(place) for place, name in config.get("id2label", {}).items()}
        if not config.get("share_att_key") or not {"entailment", "contradiction"} <= labels.keys():
            raise ValueError("it is not a DeBERTa-v3 model with the labels entailment and contradiction")
        self._labels = [labels["entailment"], labels["contradiction"]]
        self._heads = config["num_attention_heads"]
        self._buckets = _position_buckets(config["position_buckets"], config["max_position_embeddings"])
        weights = folder / "model.safetensors"
        # Half of the weights are the words' vectors. They stay on disk, since a text needs few of them.
        self._words = safe_open(weights, "numpy").get_slice(_WORDS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for each length of text
        with NamedTemporaryFile(suffix=".onnx") as file:  # given bytes, the session would keep a copy
            file.write(_Graph(weights, config).serialised())
            file.flush()
            self._session = onnxruntime.InferenceSession(file.name, options)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)

    def score(self, premise: str, hypothesis: str) -> list[float]:
        """The chances of entailment and of contradiction."""
        ids = self._tokenizer.encode(premise, hypothesis).ids
        buckets = self._buckets[: len(ids), : len(ids)]
        first, last = buckets.min(), buckets.max()
        inputs = {
            "words": np.concatenate([self._words[word : word + 1] for word in ids], dtype=np.float32),
            "buckets": np.tile(buckets - first, (self._heads, 1, 1)),
            "first_bucket": np.array([first]),
            "bucket_end": np.array([last + 1]),
        }
        [[chances]] = self._session.run(None, inputs)
        return [round(float(chances[label]), 3) for label in self._labels]


def _position_buckets(count: int, longest: int) -> Array:
    """For each pair of tokens, the row of the embedding of their distance: exact when near, logarithmic when far."""
    offsets = np.subtract.outer(np.arange(MAX_TOKENS), np.arange(MAX_TOKENS))
    near, distance = count // 2, np.maximum(np.abs(offsets), 1)
    far = np.ceil(np.log(distance / near) / np.log((longest - 1) / near) * (near - 1)) + near
    return np.where(distance <= near, offsets, np.sign(offsets) * far).astype(np.int64).clip(-count, count - 1) + count


class _Graph:
    """The network for one pair of texts, so with no padding and no masks. Its values are known by name."""

    def __init__(self, weights: Path, config: dict[str, Any]) -> None:
        self._weights, self._layers, self._epsilon = weights, config["num_hidden_layers"], config["layer_norm_eps"]
        self._width, self._heads = config["hidden_size"], config["num_attention_heads"]
        self._model = helper.make_model(
            helper.make_graph([], "entailment", [], []),
            opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)],
            ir_version=9,
        )

    def serialised(self) -> bytes:
        distances = self._tensor("deberta.encoder.rel_embeddings.weight")
        distances -= distances.mean(axis=1, keepdims=True)
        distances /= np.sqrt(distances.var(axis=1, keepdims=True) + self._epsilon)
        gain, bias = self._parameters("deberta.encoder.LayerNorm")
        state = self._norm("words", "deberta.embeddings.LayerNorm")
        for number in range(self._layers):
            layer = f"deberta.encoder.layer.{number}"
            attended = self._attention(state, f"{layer}.attention.self", distances * gain + bias)
            if number == self._layers - 1:  # only the first token is classified
                state, attended = (self._op("Slice", rows, [0], [1]) for rows in (state, attended))
            state = self._residual(attended, state, f"{layer}.attention.output")
            wide = self._op("Gelu", self._linear(self._quantised(state), f"{layer}.intermediate.dense"))
            state = self._residual(wide, state, f"{layer}.output")
        pooled = self._op("Gelu", self._op("Gemm", state, *self._parameters("pooler.dense"), transB=1))
        chances = self._op("Softmax", self._op("Gemm", pooled, *self._parameters("classifier"), transB=1))
        value = helper.make_tensor_value_info
        self._model.graph.input.append(value("words", TensorProto.FLOAT, ["tokens", self._width]))
        self._model.graph.input.append(value("buckets", TensorProto.INT64, [self._heads, "tokens", "tokens"]))
        self._model.graph.input.extend(value(name, TensorProto.INT64, [1]) for name in ("first_bucket", "bucket_end"))
        self._model.graph.output.append(value(chances, TensorProto.FLOAT, None))
        return self._model.SerializeToString()

    def _attention(self, state: str, name: str, distances: Array) -> str:
        """DeBERTa adds to each score one of the query against the distance, and one of the distance against the key."""
        op, shape = self._op, [-1, self._heads, self._width // self._heads]
        inputs = self._quantised(state)
        query, key, value = (
            op("Transpose", op("Reshape", self._linear(inputs, f"{name}.{part}_proj"), shape), perm=(1, 0, 2))
            for part in ("query", "key", "value")
        )

        def flipped(rows: str) -> str:
            return op("Transpose", rows, perm=(0, 2, 1))

        def by_distance(rows: str, part: str, buckets: str) -> str:
            weight, bias = self._parameters(f"{name}.{part}_proj")
            table = (distances @ weight.T + bias).reshape(shape).transpose(1, 2, 0)
            in_use = op("Slice", table, "first_bucket", "bucket_end", [2])
            return op("GatherElements", op("MatMul", rows, in_use), buckets, axis=2)

        scores = op(
            "Sum",
            op("MatMul", query, flipped(key)),
            by_distance(query, "key", "buckets"),
            flipped(by_distance(key, "query", flipped("buckets"))),
        )
        shares = op("Softmax", op("Mul", scores, np.float32((3 * shape[2]) ** -0.5)))
        return op("Reshape", op("Transpose", op("MatMul", shares, value), perm=(1, 0, 2)), [-1, self._width])

    def _residual(self, rows: str, state: str, name: str) -> str:
        change = self._linear(self._quantised(rows), f"{name}.dense")
        return self._norm(self._op("Add", change, state), f"{name}.LayerNorm")

    def _norm(self, rows: str, name: str) -> str:
        return self._op("LayerNormalization", rows, *self._parameters(name), epsilon=self._epsilon)

    def _quantised(self, rows: str) -> tuple[str, str]:
        """The rows rotated and in 8 bits, and the size of each."""
        op = self._op
        blocks = op("MatMul", op("Reshape", rows, [-1, len(_ROTATION)]), _ROTATION)
        rotated = op("Reshape", blocks, op("Shape", rows))
        sizes = op("Max", op("ReduceMax", op("Abs", rotated), [-1]), np.float32(1e-6))
        return op("QuantizeLinear", op("Div", rotated, sizes), np.float32(1 / _LARGEST_INPUT), np.uint8(128)), sizes

    def _linear(self, quantised: tuple[str, str], name: str) -> str:
        (rows, sizes), (weight, bias) = quantised, self._parameters(name)
        weight = (weight.reshape(-1, len(_ROTATION)) @ _ROTATION).reshape(weight.shape).T
        steps = np.abs(weight).max(axis=0) / _LARGEST_WEIGHT
        factors = rows, np.round(weight / steps).astype(np.int8), np.float32(1 / _LARGEST_INPUT), steps, np.uint8(128)
        product = self._op("MatMulIntegerToFloat", *factors, domain="com.microsoft")
        return self._op("Add", self._op("Mul", product, sizes), bias)

    def _parameters(self, name: str) -> tuple[Array, Array]:
        return self._tensor(f"{name}.weight"), self._tensor(f"{name}.bias")

    def _tensor(self, name: str) -> Array:
        # Opened each time, since what was read of an open file counts as this process's memory.
        with safe_open(self._weights, "numpy") as file:
            return file.get_tensor(name).astype(np.float32)

    def _op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node. An input that is not a value's name is a constant."""
        graph, names = self._model.graph, []
        for given in inputs:
            names.append(given if isinstance(given, str) else f"constant{len(graph.initializer)}")
            if not isinstance(given, str):
                graph.initializer.append(numpy_helper.from_array(np.asarray(given), names[-1]))
        graph.node.append(helper.make_node(kind, names, [f"value{len(graph.node)}"], **attributes))
        return graph.node[-1].output[0]
