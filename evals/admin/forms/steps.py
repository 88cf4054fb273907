"""The field that edits a scenario's steps, as a row of boxes for each."""

from typing import Any

from django import forms
from pydantic import ValidationError

from evals.queries.spec import Step, alternatives

BOXES = {"check": "check", "finding": "finding", "rules_out": "list of causes"}


class StepsWidget(forms.Widget):
    template_name = "evals/forms/steps.html"
    use_fieldset = True

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[dict[str, Any]]:
        columns = (data.getlist(f"{name}.{box}") for box in BOXES)
        return [
            {"check": _lines(check), "finding": finding.strip(), "rules_out": _lines(causes)}
            for check, finding, causes in zip(*columns, strict=False)
            if (check + finding + causes).strip()
        ]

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


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]
