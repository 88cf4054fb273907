"""`nightly_eval`: asks the queries, compares with the baseline, and reports."""

import sys
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser
from pydantic import ValidationError

from core.errors import ExitCode, Refused, explain
from core.parsing import read_file
from core.text import one_line
from evals.baseline_files import load_baseline_file
from evals.model_grading import grader_signature
from evals.models import BaselineFile, Target
from evals.reports.shell import ShellWatcher, add_report_options, check_report_files, print_runs
from evals.runs.requests import RunRequest
from evals.runs.worker import run_now
from integrations.channels.deliveries import send_now
from tenants.commands import BaseCommand
from tenants.models import Namespace
from tenants.scoping import within


class Command(BaseCommand):
    help = "Ask each active namespace's queries and compare with its baseline. Exit 3: got worse; 4: could not tell."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("--namespace", action="append", metavar="SLUG", help="only this one, active or not; may be repeated")
        add("--url", help="ask this URL instead: a staging run, which opens no alert and counts toward nothing")
        add("--send-headers", action="store_true", help="send the stored secrets to --url even on another host")
        add("--target", default=Target.DEFAULT, metavar="NAME", help="ask this named target instead: a staging run")
        add("--baseline", metavar="FILE", help="compare with this file from export_baseline instead: a staging run")
        add("--label", default="", help="a name for what is being tried, such as a commit")
        add("--lock-baseline", action="store_true", help="make this run the baseline")
        add("--leave-out-errors", action="store_true", help="lock even if golden queries end in error, without them")
        add("--accept-failures", action="store_true", help="lock even if all fail, or over a fifth of what passed")
        add("--resume", action="store_true", help="go on with a staging or locking run that was cut off")
        add_report_options(parser)

    def handle(self, **options: Any) -> None:
        passed_on = ("url", "send_headers", "target", "label", "leave_out_errors", "accept_failures", "resume")
        try:
            request = RunRequest(lock=options["lock_baseline"], **{name: options[name] for name in passed_on})
        except ValidationError as error:
            raise CommandError(explain(error), returncode=ExitCode.USAGE) from None
        if request.lock and (request.staging or options["baseline"]):
            raise CommandError(
                "A staging run can't lock a baseline. Run it, then name it: lock_baseline --run ID.",
                returncode=ExitCode.USAGE,
            )
        check_report_files(options)
        named = options["namespace"]
        slugs = [named] if isinstance(named, str) else dict.fromkeys(named or ())
        namespaces = [Namespace.named(slug) for slug in slugs] or list(Namespace.objects.filter(is_active=True))
        if options["baseline"]:
            file = self._load_baseline(Path(options["baseline"]), namespaces)
            request = request.model_copy(update={"baseline_file": file.pk})
        with ShellWatcher(self.note) as watcher:
            runs = run_now(namespaces=namespaces, request=request, actor=self.actor, watcher=watcher)
        for failure in [] if request.staging else send_now(namespaces=namespaces):
            self.note(failure)
        if watcher.wants_to_stop():
            again = "with --resume " if request.staging or request.lock else ""
            raise Refused(f"Stopped. The results so far are saved: run it again {again}within 15 minutes to go on.")
        if not namespaces:
            self.note("There is nothing to run: no namespace is active. `planara-eval configure FILE` creates one.")
        code = print_runs(runs, self.stdout, options)
        if code or len(runs) < len(namespaces):
            sys.exit(int(code or ExitCode.REFUSED))

    def _load_baseline(self, path: Path, namespaces: list[Namespace]) -> BaselineFile:
        if len(namespaces) != 1:
            raise CommandError("--baseline is for one namespace: name it with --namespace.", returncode=ExitCode.USAGE)
        with within(namespaces[0]):
            loaded = load_baseline_file(
                namespace=namespaces[0], data=read_file(path), filename=path.name, grader=grader_signature()
            )
        for names, why in (
            (loaded.missing, "not a golden query here"),
            (loaded.changed, "edited since"),
        ):
            for name in names:
                self.note(f"Not compared with {path.name} ({why}): {one_line(name)}")
        return loaded.file
