"""The grader as a process: a query and its reply on each line in, their checks on each line out."""

import gc
import sys

from pydantic import TypeAdapter

from evals.grading.attempts import Check
from evals.grading.checks import grade
from evals.queries.spec import QuerySpec
from evals.targets.protocol import Reply

ASKED = TypeAdapter(tuple[QuerySpec, Reply])
CHECKS = TypeAdapter(tuple[Check, ...])


def main() -> None:
    gc.freeze()
    gc.set_threshold(5000)
    for line in sys.stdin.buffer:
        sys.stdout.buffer.write(CHECKS.dump_json(grade(*ASKED.validate_json(line)).checks) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
