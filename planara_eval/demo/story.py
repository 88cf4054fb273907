"""The demo's steps. Each is a real command, shown as a person would type it."""

import secrets
import shlex
from collections.abc import Callable
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import indent
from typing import TextIO

from django.contrib.auth.models import User
from django.core.management import call_command

from core.errors import ExitCode, Refused
from diagnosis.fixes.approvals import approve_fix
from diagnosis.fixes.life_cycle import digest_of
from diagnosis.models import Fix
from evals.domain.attempts import Reader
from evals.domain.outcomes import Outcome
from evals.models import Run
from evals.reports.answers import answer_line
from evals.targets.store import save_target
from evidence.gate import EXAMPLES
from knowledge.models import DiagnosticTemplate
from knowledge.troubleshooting.formats import write_outline
from planara_eval.operations.retention import delete_namespace
from sampling.feedback import Rating, receive
from tenants.accounts import add_member, create_user, memberships, set_password
from tenants.models import Namespace
from tenants.roles import Role
from tenants.scoping import within

FOLDER = Path(__file__).parent
SLUG = "planara-demo"
ACTOR = "the demo, in place of a person"
REWORDING = (
    "Disconnect the battery before working near the flywheel or the propeller.",
    "Work near the flywheel or the propeller may only begin once the battery cables are off.",
)
THUMBS_DOWN = Rating(
    id="demo-1", query="Which oil goes in the lower unit?", answer="Use 10W-30 marine oil.", rating="down"
)


def run_demo(out: TextIO) -> Namespace:
    def say(text: str) -> None:
        out.write(f"\n{text}\n")

    def shell(name: str, *arguments: str | Path, expect: int = ExitCode.OK, quiet: bool = False) -> None:
        shown = [argument.name if isinstance(argument, Path) else argument for argument in arguments]
        say(f"$ planara-eval {name} --namespace {SLUG} {shlex.join(shown)}".rstrip())
        code = 0
        try:
            call_command(name, f"--namespace={SLUG}", *map(str, arguments), stdout=StringIO() if quiet else out)
        except SystemExit as stop:
            code = int(stop.code or 0)
        if code != expect:
            raise Refused(f"The demo stops here: {name} exited with {code}, not {expect}, for the reason above.")

    if earlier := Namespace.objects.filter(slug=SLUG).first():
        say(f"Starting afresh: the namespace {SLUG} of an earlier demo is deleted.")
        delete_namespace(earlier)
    # Inactive, so that it takes no part in the runs of real namespaces.
    namespace = Namespace.objects.create(slug=SLUG, name="Tern Outboards", is_active=False)
    with within(namespace), TemporaryDirectory() as folder:
        save_target(namespace=namespace, settings={"builtin": True}, actor=ACTOR)
        _from_manual_to_fix(say, shell, Path(folder, "tern-40.md"))
        say("8. Leave some work for you: a thumbs-down, diagnostic templates, and made-up answers to review.")
        receive(namespace=namespace, ratings=[THUMBS_DOWN], actor=ACTOR)
        say(f"A user gave a thumbs-down to the answer to “{THUMBS_DOWN.query}”. It is now a pending query.")
        shell("extract_templates")
        outline = write_outline(DiagnosticTemplate.objects.get(name="Engine overheats").tree)
        say(f"“Engine overheats”, as drafted from the manual's table:\n{indent(outline, '    ')}")
        shell("import_cases", "--suite", "Examples", EXAMPLES / "cases.json")
        sides = ("--baseline", EXAMPLES / "baseline.json", "--candidate", EXAMPLES / "candidate.json")
        shell("import_trials", "--suite", "Examples", *sides, expect=ExitCode.COULD_NOT_TELL, quiet=True)
        say("The made-up answers are imported. The evidence gate can't decide until a person has reviewed them.")
    return namespace


def create_demo_account(namespace: Namespace) -> tuple[str, str]:
    """An account that sees only this namespace. Returns its name and a new password."""
    user = User.objects.filter(username=namespace.slug).first()
    # An account that has since been given other rights is in real use, so its password is left alone.
    if user is None or user.is_superuser or memberships(user):
        user = User(username=f"{namespace.slug}-{secrets.token_hex(2)}" if user else namespace.slug)
        create_user(user=user, actor=ACTOR)
    password = secrets.token_hex(10)
    set_password(user=user, password=password, actor=ACTOR)
    with within(namespace):
        add_member(namespace=namespace, user=user, role=Role.ADMIN, actor=ACTOR)
    return user.get_username(), password


def _from_manual_to_fix(say: Callable[[str], None], shell: Callable[..., None], manual: Path) -> None:
    text = (FOLDER / "manual.md").read_text(encoding="utf-8")

    say("1. Ingest the manual of a fictional outboard motor. The built-in assistant answers from it.")
    manual.write_text(text.replace("Storing the motor for a long period", "Winterizing the outboard"), encoding="utf-8")
    shell("ingest", manual)

    say(
        "2. Import the team's queries: 12 golden, 1 approved and 2 on trial. Then draft more from the manual.\n"
        "   A draft shows its expected facts in brackets, and is not asked until a person accepts it."
    )
    shell("import_queries", FOLDER / "queries.jsonl")
    shell("sample_queries")

    say("3. Ask the team's 15 queries, and lock the results as the baseline.")
    shell("nightly_eval", "--lock-baseline")

    say(
        "4. A new edition comes out. It drops the word “winterizing” and lowers a torque from 27 to 25 Nm.\n"
        "   It also gives 60 °C as 140 °F and rewords a warning, which changes nothing."
    )
    edition = text.replace("27 Nm", "25 Nm").replace("60 °C", "140 °F").replace(*REWORDING)
    manual.write_text(edition, encoding="utf-8")
    shell("ingest", manual)

    say("5. The next night asks again, repeats what failed, and finds 2 regressions. Exit code 3 would stop a CI job.")
    shell("nightly_eval", expect=ExitCode.WORSE)
    _show_reworded(say)

    say(
        "6. Find each cause by experiment, and propose fixes. One query expects the old torque (wrong_expectation).\n"
        "   The other uses a word that search no longer knows (ontology)."
    )
    shell("eval_improve", "--propose")

    if not (fix := Fix.objects.filter(root_cause="ontology").first()):
        raise Refused("The demo stops here: no ontology fix was proposed, for the reason above.")
    say(f"7. Only a person approves a fix. The demo stands in for you and approves {fix}, then applies it.")
    approve_fix(fix=fix, actor=ACTOR, seen=digest_of(fix))
    shell("eval_improve", "--apply", "--rerun")


def _show_reworded(say: Callable[[str], None]) -> None:
    """A report lists only what got worse, so the demo shows what didn't."""
    for result in Run.latest().results.filter(outcome=Outcome.PASSED, entry__isnull=False):
        for check in result.first.checks:
            if result.entry and check.kind == "reference_answer" and check.reader is Reader.MODEL:
                say(
                    f"Reworded, and still right: {result.query}\n"
                    f"    Expected: {check.expected} (passed by the entailment model)\n"
                    f"    Baseline: {answer_line(result.entry.typical.reply.answer)}\n"
                    f"    Today:    {answer_line(result.first.reply.answer)}"
                )
