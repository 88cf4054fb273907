"""The forms that edit a query and upload a file of queries."""

from collections.abc import Callable
from typing import Any

from django import forms
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from core.database import choices
from evals.admin.schema_form import FormSection, LinesField, Prose, SchemaForm
from evals.domain.spec import QuerySpec, Status, Step, alternatives
from evals.models import Query
from evals.queries.formats import EXTENSIONS, FORMAT_LABELS
from evals.queries.formats.base import Cell
from evals.queries.formats.rows import read_field
from evals.queries.formats.values import LIST_FIELDS, as_cell

BOXES = {"check": "check", "finding": "finding", "rules_out": "list of causes"}

HISTORY_HELP = (
    "Earlier questions, one to a line, are asked first in the same session. Lines that start with “User:” and "
    "“Assistant:” are sent as they are."
)
STATUS_HELP = "Golden is compared with the baseline, and alerts. Approved counts in the score. Trial only runs."


class StepsWidget(forms.Widget):
    """A row of boxes for each step of a scenario."""

    template_name = "evals/forms/steps.html"
    use_fieldset = True

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[dict[str, Any]]:
        columns = (data.getlist(f"{name}.{box}") for box in BOXES)
        return [
            {"check": _lines(check), "finding": finding.strip(), "rules_out": _lines(causes)}
            for check, finding, causes in zip(*columns, strict=False)
            if (check + finding + causes).strip()
        ]

    def as_posted(self, name: str, value: Any) -> dict[str, list[str]]:
        """What a browser would send for these steps, for `merged_form`."""
        rows = value or ()
        return {f"{name}.{box}": ["\n".join(alternatives(step.get(box, ""))) for step in rows] for box in BOXES}

    def format_value(self, value: Any) -> Any:
        """An empty row comes last, so that steps can be added with no script."""
        return [*({**step, "check": alternatives(step["check"])} for step in value or ()), {}]


class StepsField(forms.Field):
    widget = StepsWidget

    def clean(self, value: Any) -> list[dict[str, Any]] | None:
        for number, step in enumerate(value, 1):
            try:
                Step.model_validate(step)
            except ValidationError as error:
                box = str(error.errors()[0]["loc"][0])
                problem = "is too long, or can't be stored. Shorten it" if step[box] else "is empty. Fill it in"
                raise forms.ValidationError(f"The {BOXES[box]} of step {number} {problem}.") from None
        return value or None


class ListLines(LinesField):
    """A list, written as in a spreadsheet's cell, so that there is one way to write facts."""

    def __init__(self, name: str) -> None:
        super().__init__(rows={"tags": 1, "expected_facts": 3}.get(name, 2))
        self._name = name

    def write(self, value: Any) -> str:
        # A spec holds alternatives as tuples, and a cell is read back as lists.
        return as_cell([list(one) if isinstance(one, tuple) else one for one in value], self._name, keeps_text=True)

    def read(self, text: str) -> Any:
        return read_field(Cell(text), self._name)


class ClaimLines(LinesField):
    """One claim to a line. A claim is a sentence, so no other character separates two."""

    def write(self, value: Any) -> str:
        return "\n".join(value)

    def read(self, text: str) -> Any:
        return [line.strip() for line in text.split("\n") if line.strip()]


class VariableLines(LinesField):
    def read(self, text: str) -> Any:
        if not isinstance(variables := super().read(text), dict):
            raise ValueError("Write one to a line, as a name, a colon, a space and a value: “model: F150”.")
        return variables


SCENARIO_FIELDS: dict[str, Callable[[], forms.Field]] = {
    "scenario.steps": StepsField,
    "scenario.telemetry": VariableLines,
    "scenario.repair": Prose,
}


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


class QueryForm(SchemaForm):
    # The version that the page was opened on.
    version = forms.IntegerField(required=False, widget=forms.HiddenInput)
    query = Prose()
    vars = VariableLines()
    status = forms.ChoiceField(choices=choices(Status))
    reference_answer = Prose(rows=3)
    optional_claims = ClaimLines()
    rubric = Prose(rows=3)
    note = forms.CharField(required=False, max_length=500)

    schema = QuerySpec
    layout = (
        FormSection(
            "Question and facts",
            {
                "query": ("Question", ""),
                "history": ("Earlier turns, if it is a follow-up", HISTORY_HELP),
                "expected_facts": ("The answer must say", "One short fact to a line. “gasket | seal” takes either."),
                "forbidden_facts": ("The answer must not say", "One to a line."),
                "status": ("Status", STATUS_HELP),
                "note": ("Why you changed it", "Kept with the query's edits."),
            },
        ),
        FormSection(
            "Safety and sources",
            {
                "required_warnings": ("Warnings that it must give", "One to a line."),
                "must_abstain": ("It must decline to answer", "For what the manual doesn't cover."),
                "expected_sources": ("Sources that it must return", "One title or id to a line."),
                "max_source_rank": ("Each within the first", "Such as 3. Empty means anywhere in the list."),
                "check_citations": ("Check its citations", "Cited sources must exist, and support each sentence."),
            },
            folded=True,
        ),
        FormSection(
            "Diagnostic scenario",
            {
                "scenario.diagnosis": ("True cause", "With one, the question is a symptom and opens a conversation."),
                "scenario.steps": ("Steps, in the efficient order", ""),
                "scenario.repair": ("Right repair", "Optional. Helps to know a repair that doesn't name the cause."),
                "scenario.path": ("Path that it must take", "As the assistant names it, such as “overheating”."),
                "scenario.telemetry": ("Telemetry", "One reading to a line, as “coolant_c: 104”."),
                "scenario.repair_confidence": ("Confidence that a repair needs", "From 0 to 1."),
                "scenario.spare_checks": ("Spare checks allowed", "Checks that are none of the steps."),
            },
            folded=True,
        ),
        FormSection(
            "Reference answer and rubric",
            {
                "reference_answer": (
                    "Reference answer",
                    "A right answer. It is split into claims, and each is checked.",
                ),
                "optional_claims": ("Its optional claims", "One to a line, as the list of claims words them."),
                "rubric": ("Rubric", "What makes an answer good, in your own words. It needs a chat model."),
            },
            folded=True,
        ),
        FormSection(
            "Your own checks",
            {
                "must_match": ("Patterns that it must match", r"One to a line, such as P/N \d{5}. (?i) ignores case."),
                "must_not_match": ("Patterns that it must not match", "One to a line."),
                "reply_conditions": ("Conditions on the reply's JSON", "JMESPath, such as route == 'manuals'."),
                "python_checks": ("Installed checks", 'A name to a line, with any arguments: max_words {"limit": 80}'),
            },
            folded=True,
        ),
        FormSection(
            "Labels, limits and more",
            {
                "type": ("Type", "Scores are broken down by it: procedure, specification, …"),
                "tags": ("Tags", "With commas between them."),
                "id": ("Your own id", "Lets an imported file reword this query."),
                "max_latency_ms": ("Slowest answer, in milliseconds", ""),
                "min_confidence": ("Lowest confidence", "Such as 0.7."),
                "vars": ("Variables", "One to a line, as “model: F150”. They fill {{vars.NAME}} in the target."),
            },
            folded=True,
        ),
    )

    spec: QuerySpec

    def __init__(self, data: Any = None, *, query: Query | None) -> None:
        stored = query.content if query else {"status": Status.GOLDEN.value}
        super().__init__(data, stored=stored, initial={"version": query.version if query else None})
        if not query:
            del self.fields["note"]

    def field_for(self, name: str, info: FieldInfo) -> forms.Field:
        if own := SCENARIO_FIELDS.get(name):
            return own()
        return ListLines(name) if name in LIST_FIELDS else super().field_for(name, info)

    def clean(self) -> None:
        if not self.errors:
            try:
                self.spec = QuerySpec.model_validate(self.values())
            except ValidationError as error:
                self.add_errors(error)


class QueryUploadForm(forms.Form):
    file = forms.FileField(
        help_text=f"{FORMAT_LABELS}. You will see what it changes before it is saved.",
        widget=forms.ClearableFileInput({"accept": ",".join(f".{name}" for name in EXTENSIONS)}),
    )
    status = forms.ChoiceField(
        label="Status of new queries that name none",
        choices=[choice for choice in choices(Status) if choice[0] != Status.RETIRED],
        initial=Status.GOLDEN.value,
        help_text=STATUS_HELP,
    )


class ConfirmForm(forms.Form):
    upload = forms.UUIDField()
    remove_checks = forms.CharField(required=False)
