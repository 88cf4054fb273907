"""The keyword index: which texts hold a term how often, and BM25 over that."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from facts.languages import Language
from knowledge.search.words import keys, spaced_codes, words

Scores = NDArray[np.float32]

# BM25's usual constants: how soon repeats stop counting, and how much a long text is marked down.
K1, B = 1.2, 0.75


class Field:
    """One text for each chunk: its heading, its body, or its questions."""

    def __init__(self, texts: Sequence[str], languages: Sequence[Language]) -> None:
        postings: dict[str, array[int]] = defaultdict(partial(array, "i"))
        lengths = []
        for place, (text, language) in enumerate(zip(texts, languages, strict=True)):
            counts = Counter(chain.from_iterable(keys(word, language) for word in words(text) + spaced_codes(text)))
            lengths.append(counts.total())
            for key, count in counts.items():
                postings[key].extend((place, count))
        self._postings = dict(postings)
        length = np.array(lengths, dtype=np.float32)
        self._norms = 1 - B + B * length / (length[length > 0].mean() if length.any() else 1)

    def __contains__(self, key: str) -> bool:
        return key in self._postings

    def frequency(self, spellings: Iterable[str]) -> Scores:
        """For each chunk, how often it holds a term under any of its keys, allowing for the text's length."""
        counts = np.zeros_like(self._norms)
        for key in spellings:
            if key in self._postings:
                places, times = np.frombuffer(self._postings[key], dtype=np.intc).reshape(-1, 2).T
                counts[places] += times
        return np.divide(counts, self._norms, out=counts)


def rarity(frequency: Scores) -> float:
    holders = np.count_nonzero(frequency)
    return float(np.log1p((len(frequency) - holders + 0.5) / (holders + 0.5)))


def bm25(frequency: Scores) -> Scores:
    return rarity(frequency) * (K1 + 1) * frequency / (frequency + K1)
