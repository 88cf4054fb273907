"""The team's own checks on text and JSON: patterns, and conditions on the reply."""

from collections.abc import Iterator

from core.text import one_line
from evals.domain.attempts import Check, Dimension
from evals.domain.patterns import compile_pattern
from evals.grading.answer import Answer

# The answer's characters times the pattern's instructions, which is the most that a match can take.
MAX_WORK = 200_000_000
NOT_TESTED = (
    "This answer came without its reply's JSON, which is never stored, so the condition was not tested. "
    "Ask the assistant again."
)


def patterns(answer: Answer) -> Iterator[Check]:
    for pattern in answer.spec.must_match:
        yield _matched("pattern", pattern, answer.reply.answer, wanted=True)
    for pattern in answer.spec.must_not_match:
        yield _matched("forbidden_pattern", pattern, answer.reply.answer, wanted=False)


def conditions(answer: Answer) -> Iterator[Check]:
    tested = {one.condition: (one.held, one.reason) for one in answer.reply.conditions}
    for condition in answer.spec.reply_conditions:
        held, reason = tested.get(condition, (None, NOT_TESTED))
        if held is None and condition in tested:
            reason = f"The condition “{one_line(condition, 80)}” could not be tested: {reason}."
        yield Check("condition", Dimension.CUSTOM, condition, held, reason or ("it holds" if held else "it is false"))


def _matched(kind: str, pattern: str, text: str, *, wanted: bool) -> Check:
    compiled = compile_pattern(pattern)
    if len(text) * compiled.programsize > MAX_WORK:
        reason = f"The answer is too long for the pattern “{one_line(pattern, 80)}”. Simplify the pattern."
        return Check(kind, Dimension.CUSTOM, pattern, None, reason)
    if not (found := compiled.search(text)):
        return Check(kind, Dimension.CUSTOM, pattern, not wanted, "nothing in the answer matches")
    span = found.span() if found[0] else None
    return Check(kind, Dimension.CUSTOM, pattern, wanted, f"it matches “{one_line(found[0], 100)}”", span)
