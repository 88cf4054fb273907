"""What the commands about stored comparisons share: their options, and the report that ends them."""

import sys

from django.conf import settings
from django.core.management.base import CommandParser, OutputWrapper

from evals.evidence.gate.report import Gate
from evals.evidence.gate.table import conclusion
from evals.evidence.grid import coverage_faults, lines_of, sample_of
from evals.evidence.plans import Plan
from evals.evidence.standing import standing_of
from evals.models.evidence import Comparison, Side
from evals.rules.terms import ExitCode
from tenants.text import one_line


def add_comparison_options(parser: CommandParser) -> None:
    add = parser.add_argument
    add("--suite", required=True, metavar="NAME")
    add("--held-out", action="store_true", help="use the held-out cases, not the development ones; this is logged")
    add("--notes", metavar="TEXT", help="conditions worth recording, such as the provider's prompt caching")
    for side in Side.values:
        add(f"--{side}-model", metavar="MODEL")
        add(f"--{side}-version", metavar="NAME", help="what you call this version of the prompt")


def report_and_exit(comparison: Comparison, out: OutputWrapper) -> None:
    if comparison.state == Comparison.State.WAITING:
        out.write(f"{comparison} is still under way.")
        sys.exit(int(ExitCode.COULD_NOT_TELL))
    standing, plan = standing_of(comparison), Plan.model_validate(comparison.plan)
    lines = [f"{comparison}. {sample_of(standing)}", *(f"The {side}: {plan.setup(side)}" for side in Side.values)]
    if comparison.error:
        lines.append(f"Stopped early. {comparison.error} Once that is mended: retry_trials {comparison.pk}")
    lines += coverage_faults(standing)
    for line in lines_of(comparison, standing):
        lines += ["", f"{line.key}: {line.gate}"]
        for side, cells in zip(Side.values, line.sides, strict=True):
            lines += [
                f"- {side}, repeat {cell.repeat}: mechanical {cell.report.mechanical}, human {cell.report.human}. "
                + ("" if line.is_held_out else cell.reason)
                for cell in cells
                if cell.trial and cell.report.gate is not Gate.PASS
            ]
    page = f"/admin/evals/comparison/{comparison.pk}/change/"
    for text in [*lines, "", conclusion(standing.gate), settings.PLANARA_BASE_URL + page]:
        out.write(one_line(text, 600))
    if code := standing.gate.exit_code:
        sys.exit(int(code))
