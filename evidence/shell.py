"""What the commands about stored comparisons share: their options, sending, and the report that ends them."""

import signal
import sys
import time
from collections.abc import Callable

from django.core.management.base import CommandParser, OutputWrapper
from django.db.models import Q

from core.errors import ExitCode, Refused
from core.links import admin_link
from core.text import one_line
from evidence.comparisons import Plan, send_due
from evidence.drafts import gate_state_of
from evidence.gate import Gate, conclusion
from evidence.models import Comparison, Side
from evidence.results import case_rows, coverage_faults, sample_summary
from jobs import queue


def add_comparison_options(parser: CommandParser) -> None:
    add = parser.add_argument
    add("--suite", required=True, metavar="NAME")
    add("--held-out", action="store_true", help="use the held-out cases, not the development ones; this is logged")
    add("--notes", metavar="TEXT", help="conditions worth recording, such as the provider's prompt caching")
    for side in Side.values:
        add(f"--{side}-model", metavar="MODEL")
        add(f"--{side}-version", metavar="NAME", help="what you call this version of the prompt")


def send_now(comparison: Comparison, note: Callable[[str], None]) -> None:
    """Return once it has ended, whether this process or a worker did the sending."""

    def stop(*_: object) -> None:
        note("Stopping once the open requests have ended. Press Ctrl-C again to give them up.")
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        queue.stop()

    before = signal.signal(signal.SIGINT, stop)
    try:
        while True:
            send_due(Q(pk=comparison.pk), note)
            comparison.refresh_from_db()
            if comparison.state != Comparison.State.WAITING:
                return
            if queue.stopping():
                raise Refused(f"Stopped. A worker will send the rest, and so will `retry_trials {comparison.pk}`.")
            time.sleep(1)
    finally:
        signal.signal(signal.SIGINT, before)


def report_and_exit(comparison: Comparison, out: OutputWrapper) -> None:
    if comparison.state == Comparison.State.WAITING:
        out.write(f"{comparison} is still under way.")
        sys.exit(int(ExitCode.COULD_NOT_TELL))
    state, plan = gate_state_of(comparison), Plan.model_validate(comparison.plan)
    lines = [f"{comparison}. {sample_summary(state)}", *(f"The {side}: {plan.setup(side)}" for side in Side.values)]
    if comparison.error:
        lines.append(f"Stopped early. {comparison.error} Once that is mended: retry_trials {comparison.pk}")
    lines += coverage_faults(state)
    for row in case_rows(comparison, state):
        lines += ["", f"{row.key}: {row.gate}"]
        for side, cells in zip(Side.values, row.sides, strict=True):
            lines += [
                f"- {side}, repeat {cell.repeat}: mechanical {cell.report.mechanical}, human {cell.report.human}. "
                + ("" if row.is_held_out else cell.reason)
                for cell in cells
                if cell.trial and cell.report.gate is not Gate.PASS
            ]
    page = admin_link("evidence_comparison_change", comparison.pk)
    for text in [*lines, "", conclusion(state.gate), page]:
        out.write(one_line(text, 600))
    if code := state.gate.exit_code:
        sys.exit(int(code))
