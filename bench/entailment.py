"""The real entailment model, for benchmarks that need no database."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from facts.entailment import Entail
from integrations.entailment import client
from integrations.entailment.server import THREADS

Given = TypeVar("Given")
Made = TypeVar("Made")
PARTS = ("all", "tuning", "unseen")


def model() -> Entail:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "planara_eval.settings")
    return cache(client.entail)


def part_of(rows: list[Given], part: str, query_of: Callable[[Given], str]) -> list[Given]:
    """Every third query, in alphabetical order, is in the tuning part."""
    tuning = set(sorted(set(map(query_of, rows)))[::3])
    return [row for row in rows if part == "all" or (query_of(row) in tuning) == (part == "tuning")]


def in_parallel(work: Callable[[Given], Made], items: Sequence[Given]) -> list[Made]:
    with ThreadPoolExecutor(THREADS + 1) as threads:
        return list(threads.map(work, items))
