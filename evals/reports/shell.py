"""Gives finished runs in the forms that a command's options ask for."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser, OutputWrapper

from evals.models import Run
from evals.reports import console
from evals.reports.data import stream_runs
from evals.reports.junit import junit_xml
from evals.reports.markdown import markdown
from evals.rules.alerts import worst
from evals.rules.terms import ExitCode
from tenants.files import check_writable, write_file
from tenants.scoping import within


def add_report_options(parser: CommandParser) -> None:
    parser.add_argument("--json", action="store_true", help="print only JSON")
    parser.add_argument("--junit", metavar="FILE", help="also write JUnit XML")
    parser.add_argument("--markdown", metavar="FILE", help="also write a summary for a pull request's comment")


def check_report_files(options: Mapping[str, Any]) -> None:
    for name in filter(None, (options["junit"], options["markdown"])):
        check_writable(Path(name))


def print_runs(runs: Sequence[Run], out: OutputWrapper, options: Mapping[str, Any]) -> ExitCode:
    if options["junit"]:
        write_file(Path(options["junit"]), junit_xml(runs))
    if options["markdown"]:
        write_file(Path(options["markdown"]), markdown(runs).encode())
    if options["json"]:
        for piece in stream_runs(runs):
            out.write(piece, ending="")
    else:
        for number, run in enumerate(runs):
            with within(run.namespace):
                out.write("\n" * bool(number) + "\n".join(console.report(run)))
    return worst(ExitCode.COULD_NOT_TELL if run.exit_code is None else run.exit_code for run in runs)
