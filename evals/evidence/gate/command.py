"""`compare_runs` at the shell. It starts before the settings load, because loading them writes secrets to disk."""

import argparse
import sys
from pathlib import Path
from typing import Any

from evals.evidence.gate.cases import read_cases, read_run
from evals.evidence.gate.report import LABELS, compare_runs
from evals.evidence.gate.table import conclusion, table
from tenants.structured import read_file

EXAMPLES = Path(__file__).parents[1] / "examples"
HELP = "Check two recorded runs of the same evidence cases, offline. Exit 3: blocked; 4: a verdict is pending."
ILLUSTRATIVE = "Illustrative: these drafts and verdicts were made up to show the gate. They measure no model."
FILES = {"cases": "the cases, as JSON or YAML", "baseline": "a run, as JSON", "candidate": "a run, as JSON"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for name, meaning in FILES.items():
        parser.add_argument(name, nargs="?", type=Path, metavar=name.upper(), help=meaning)
    parser.add_argument("--table", action="store_true", help="print a table in place of JSON")
    parser.add_argument("--labels", nargs=2, default=LABELS, metavar="NAME", help="what to call the two runs")
    parser.add_argument("--example", action="store_true", help="compare the illustrative files that are shipped")


def run(parser: argparse.ArgumentParser, options: dict[str, Any]) -> int:
    paths = [options[name] for name in FILES if options[name]]
    if len(paths) != (0 if options["example"] else len(FILES)):
        parser.error("give CASES, BASELINE and CANDIDATE, or else --example")
    first, *others = paths or [EXAMPLES / f"{name}.json" for name in FILES]
    cases = read_cases(read_file(first), filename=first.name)
    baseline, candidate = (read_run(read_file(path), filename=path.name) for path in others)
    report = compare_runs(cases, baseline, candidate, options["labels"])
    if any(path.resolve().parent == EXAMPLES.resolve() for path in others):
        print(ILLUSTRATIVE, file=sys.stdout if options["table"] else sys.stderr, flush=True)
    text = "\n".join([*table(report), conclusion(report.gate)]) if options["table"] else report.as_json()
    # The same bytes in every locale.
    sys.stdout.buffer.write(f"{text}\n".encode(errors="backslashreplace"))
    return int(report.gate.exit_code)


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="planara-eval compare_runs", description=HELP)
    add_arguments(parser)
    return run(parser, vars(parser.parse_intermixed_args(arguments)))
