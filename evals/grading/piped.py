"""The grader as a process: a query and its reply on each line in, their checks and grounding on each line out."""

import gc
import sys

from pydantic import TypeAdapter

from evals.grading.attempts import Check, Grounding
from evals.grading.checks import grade
from evals.queries.spec import QuerySpec
from evals.targets.protocol import Reply

ASKED = TypeAdapter(tuple[QuerySpec, Reply])
GRADED = TypeAdapter(tuple[tuple[Check, ...], Grounding | None])


def main() -> None:
    gc.freeze()
    gc.set_threshold(5000)
    for line in sys.stdin.buffer:
        attempt = grade(*ASKED.validate_json(line))
        sys.stdout.buffer.write(GRADED.dump_json((attempt.checks, attempt.grounding), exclude_defaults=True) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
