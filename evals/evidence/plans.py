"""What a comparison sets side by side, and under which conditions."""

from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from evals.evidence.gate.cases import Closed, Storable
from evals.evidence.gate.digests import sha256_of
from tenants.errors import Refused, explain

DEFAULT_PROMPT = Path(__file__).with_name("prompt.txt")
MAX_REPEATS = 20
MAX_CONCURRENCY = 32
MAX_PROMPT_CHARS = 200_000
MAX_TRIALS = 20_000


class Setup(Closed):
    model: Storable = Field("", max_length=200)
    prompt: Storable = Field("", max_length=MAX_PROMPT_CHARS)
    version: Storable = Field("", max_length=200)

    def __str__(self) -> str:
        # A version's name can be used twice, so the prompt's own digest stands beside it.
        version = " ".join(filter(None, [self.version, self.prompt and f"#{sha256_of(self.prompt)[:8]}"]))
        return ", ".join(filter(None, [self.model, version and f"prompt {version}"])) or "not named"


class Plan(Closed):
    baseline: Setup = Setup()
    candidate: Setup = Setup()
    repeats: int = Field(3, ge=1, le=MAX_REPEATS)
    concurrency: int = Field(1, ge=1, le=MAX_CONCURRENCY)
    max_tokens: int = Field(4000, ge=1, le=1_000_000)
    send_schema: bool = True
    notes: Storable = Field("", max_length=2000)

    def setup(self, side: str) -> Setup:
        return self.baseline if side == "baseline" else self.candidate


def plan_of(values: dict[str, Any]) -> Plan:
    """From a form's or a command's flat values, such as `baseline_model`. Others among them are passed over."""
    given = {name: values[name] for name in Plan.model_fields if values.get(name) is not None}
    for side in ("baseline", "candidate"):
        given[side] = {
            name: (values.get(f"{side}_{name}") or "").replace("\r\n", "\n").strip() for name in Setup.model_fields
        }
    try:
        return Plan.model_validate(given)
    except ValidationError as error:
        raise Refused(f"{explain(error)}. Correct it and try again.") from None
