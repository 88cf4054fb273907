"""`nightly_eval`: asks the queries, compares with the baseline, and reports."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser
from pydantic import ValidationError

from core.errors import ExitCode, Refused, explain
from core.parsing import read_file
from core.text import one_line
from evals.model_grading import grader_signature
from evals.models import BaselineFile, Target
from evals.queries.formats.base import Notes
from evals.reports.shell import ShellWatcher, add_report_options, check_report_files, print_runs
from evals.runs.answer_files import read_answers
from evals.runs.recorded import RecordedAnswers, match_answers
from evals.runs.requests import RunRequest, revisions_to_run, tags_in_use, unknown_tags
from evals.runs.worker import run_now
from evals.targets.functions import TIMEOUT_S, PythonFunction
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
        add("--function", metavar="MODULE:NAME", help="call this Python function instead: a staging run")
        add("--function-timeout", type=float, metavar="SECONDS", help=f"for one call; {TIMEOUT_S:g} by default")
        add("--answers", metavar="FILE", help="grade these recorded answers, and ask nothing: a staging run")
        add("--tag", action="append", metavar="TAG", help="only queries with this tag: a staging run; may be repeated")
        add("--baseline", metavar="FILE", help="compare with this file from export_baseline instead: a staging run")
        add("--label", default="", help="a name for what is being tried, such as a commit")
        add("--lock-baseline", action="store_true", help="make this run the baseline")
        add("--leave-out-errors", action="store_true", help="lock even if golden queries end in error, without them")
        add("--accept-failures", action="store_true", help="lock even if all fail, or over a fifth of what passed")
        add("--resume", action="store_true", help="go on with a staging or locking run that was cut off")
        add_report_options(parser)

    def handle(self, **options: Any) -> None:
        request = _request(options)
        check_report_files(options)
        namespaces = [Namespace.named(slug) for slug in _each(options["namespace"])]
        namespaces = namespaces or list(Namespace.objects.filter(is_active=True))
        if request.tags:
            namespaces = self._with_tags(namespaces, request.tags)
        given: dict[str, Any] = {}
        if options["answers"] is not None:
            given["answers"] = self._load_answers(Path(options["answers"]), _only(namespaces, "--answers"), request)
        if options["baseline"]:
            given["baseline_file"] = self._load_baseline(Path(options["baseline"]), _only(namespaces, "--baseline")).pk
        with ExitStack() as stack:
            if options["function"] is not None:
                function = PythonFunction(options["function"], timeout_s=options["function_timeout"] or TIMEOUT_S)
                given["function"] = stack.enter_context(function)
            request, watcher = request.model_copy(update=given), stack.enter_context(ShellWatcher(self.note))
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

    def _with_tags(self, namespaces: list[Namespace], tags: tuple[str, ...]) -> list[Namespace]:
        in_use = {}
        for namespace in namespaces:
            with within(namespace):
                in_use[namespace] = tags_in_use()
        if refusal := unknown_tags(tags, set().union(*in_use.values())):
            raise Refused(refusal)
        for namespace in namespaces:
            if in_use[namespace].isdisjoint(tags):
                self.note(f"{namespace.slug}: skipped, as none of its queries has such a tag.")
                del in_use[namespace]
        return list(in_use)

    def _load_answers(self, path: Path, namespace: Namespace, request: RunRequest) -> RecordedAnswers:
        notes = Notes()
        rows = read_answers(read_file(path), filename=path.name, notes=notes)
        with within(namespace):
            answers = match_answers(rows, revisions_to_run(request.tags), filename=path.name, notes=notes)
        for line in notes.lines():
            self.note(f"{path.name}: {line}")
        return answers

    def _load_baseline(self, path: Path, namespace: Namespace) -> BaselineFile:
        # Imported here, since it is slow to load and most runs have no file.
        from evals.baseline_files import load_baseline_file

        with within(namespace):
            loaded = load_baseline_file(
                namespace=namespace, data=read_file(path), filename=path.name, grader=grader_signature()
            )
        for names, why in (
            (loaded.missing, "not a golden query here"),
            (loaded.changed, "edited since"),
        ):
            for name in names:
                self.note(f"Not compared with {path.name} ({why}): {one_line(name)}")
        return loaded.file


def _request(options: dict[str, Any]) -> RunRequest:
    """All that the options say which needs nothing loaded."""
    passed_on = ("url", "send_headers", "target", "label", "leave_out_errors", "accept_failures", "resume")
    try:
        request = RunRequest(
            lock=options["lock_baseline"], tags=_each(options["tag"]), **{name: options[name] for name in passed_on}
        )
    except ValidationError as error:
        raise _bad_usage(explain(error)) from None
    local = [f"--{name}" for name in ("answers", "function") if options[name] is not None]
    remote = ["--url"] * (request.url is not None) + ["--target"] * (request.target != Target.DEFAULT)
    if local and len(both := local + remote) > 1:
        raise _bad_usage(f"{both[0]} and {both[1]} both say where the answers come from. Give only one.")
    if (limit := options["function_timeout"]) is not None and not (options["function"] and 0 < limit <= 86_400):
        raise _bad_usage("--function-timeout goes with --function, and is over 0 and at most 86400 seconds.")
    if request.lock and request.tags:
        raise _bad_usage("A baseline is locked from all the queries. Leave out --tag.")
    if request.lock and (request.staging or local or options["baseline"]):
        raise _bad_usage("A staging run can't lock a baseline. Run it, then name it: lock_baseline --run ID.")
    return request


def _each(given: str | list[str] | None) -> tuple[str, ...]:
    """A repeatable option's values. `call_command` may give a single one bare."""
    return (given,) if isinstance(given, str) else tuple(dict.fromkeys(given or ()))


def _only(namespaces: list[Namespace], option: str) -> Namespace:
    if len(namespaces) != 1:
        raise _bad_usage(f"{option} is for one namespace: name it with --namespace.")
    return namespaces[0]


def _bad_usage(message: str) -> CommandError:
    return CommandError(message, returncode=ExitCode.USAGE)
