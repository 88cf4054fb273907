"""The fact rules as a process: queries with their replies on each line in, and their checks on a line out.

It ends when its input closes, so it never outlives the run, even after `kill -9`.
"""

import gc
import sys

from pydantic import TypeAdapter

from evals.domain.attempts import Check, Grounding
from evals.domain.replies import Reply
from evals.domain.spec import QuerySpec
from evals.grading.checks import grade

Graded = list[tuple[tuple[Check, ...], Grounding | None]]
# Pydantic's JSON is several times quicker than pickle for these classes.
ASKED = TypeAdapter(list[tuple[QuerySpec, Reply]])
GRADED = TypeAdapter(Graded)


def main() -> None:
    gc.freeze()
    gc.set_threshold(2000)
    for line in sys.stdin.buffer:
        try:
            attempts = [grade(spec, reply) for spec, reply in ASKED.validate_json(line)]
        except Exception:
            # The parent grades these again, and reports the one that tripped the grader.
            attempts = []
        graded = [(attempt.checks, attempt.grounding) for attempt in attempts]
        sys.stdout.buffer.write(GRADED.dump_json(graded, exclude_defaults=True) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
