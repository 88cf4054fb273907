"""Checks on how quickly and how confidently an answer came."""

from collections.abc import Iterator

from evals.domain.attempts import Check, Dimension
from evals.grading.answer import Answer


def latency(answer: Answer) -> Iterator[Check]:
    spec, reply = answer.spec, answer.reply
    if spec.max_latency_ms is not None:
        took = reply.latency_ms
        passed, reason = (
            (None, "no latency was measured") if took is None else (took <= spec.max_latency_ms, f"it took {took} ms")
        )
        yield Check("latency", Dimension.LIMITS, f"at most {spec.max_latency_ms} ms", passed, reason)


def confidence(answer: Answer) -> Iterator[Check]:
    spec, reply = answer.spec, answer.reply
    if spec.min_confidence is not None:
        given = reply.confidence
        passed = given is not None and given >= spec.min_confidence
        reason = "the reply gave no confidence" if given is None else f"its confidence was {given:g}"
        yield Check("confidence", Dimension.LIMITS, f"at least {spec.min_confidence:g}", passed, reason)
