"""The demo's steps. Each goes through the code that a real night does."""

from collections.abc import Callable
from pathlib import Path

from evals.models import Run
from evals.queries.importing import import_file
from evals.reports.console import report
from evals.runs.driving import run_now
from evals.runs.requests import RunRequest
from evals.targets.store import save_target
from planara_eval.demo.assistant import ManualAssistant
from tenants.errors import Refused
from tenants.models import Namespace
from tenants.scoping import within

FOLDER = Path(__file__).parent
SLUG = "planara-demo"
ACTOR = "the demo"


def tell(*, say: Callable[[str], None]) -> None:
    # Inactive, since its assistant lives only as long as the demo.
    namespace, _ = Namespace.objects.get_or_create(slug=SLUG, defaults={"name": "Tern Outboards", "is_active": False})
    assistant = ManualAssistant((FOLDER / "manual.md").read_text(encoding="utf-8"))

    def run(request: RunRequest) -> Run:
        [finished] = run_now(namespaces=[namespace], request=request, actor=ACTOR)
        say("\n" + "\n".join(report(finished)))
        return finished

    with within(namespace), assistant.serving() as url:
        say("1. Connect an assistant that answers from the manual of a fictional outboard motor, and import queries.")
        save_target(namespace=namespace, settings={"url": url, "concurrency": 4}, actor=ACTOR)
        say("\n".join(import_file(namespace=namespace, path=FOLDER / "queries.jsonl", actor=ACTOR).lines()))

        say("\n2. Ask them all, and lock the results as the baseline.")
        if run(RunRequest(lock=True)).exit_code:
            raise Refused("The demo could not lock its baseline, for the reason above.")

        say('\n3. A new edition of the manual has a slip, "4 bolts" for "3 bolts". It also rewords a value without')
        say('   changing it, "140 °F" for "60 °C". The next night:')
        assistant.manual = assistant.manual.replace("3 bolts", "4 bolts").replace("60 °C", "140 °F")
        night = run(RunRequest())
        say(f"\n`nightly_eval` exits with {night.exit_code} on such a night. The README shows how to ask your API.")
