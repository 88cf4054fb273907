"""A case as a form, with a row for each record and each expected reference."""

from itertools import count, takewhile
from typing import Any

from django import forms

from evals.evidence.gate.cases import MAX_ID_CHARS, parse_case
from evals.models.evidence import EvidenceCase, Suite
from tenants.errors import Refused

SPARE_ROWS = 2
# For each list: the labels of its two columns, and the height of the second.
LISTS = {"records": ("Id", "Text", 3), "expected": ("Record's id", "Quote", 2)}


def _text(label: str, rows: int, **options: Any) -> forms.CharField:
    return forms.CharField(label=label, strip=False, widget=forms.Textarea({"rows": rows}), **options)


def _as_typed(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


class CaseForm(forms.Form):
    suite: "forms.ModelChoiceField[Suite]" = forms.ModelChoiceField(None, empty_label=None)
    key = forms.CharField(label="Case id", max_length=MAX_ID_CHARS)
    task = _text("Task", 2, required=False, help_text="What a live trial asks the model to do with the records.")
    rubric = _text("Rubric", 3, help_text="What the reviewer checks. Write it from the records, not from a draft.")
    held_out = forms.BooleanField(
        required=False, help_text="Keep it for the final test of a change. Each use is logged."
    )
    retired = forms.BooleanField(required=False, help_text="Leave it out of new comparisons.")

    def __init__(self, data: Any, *, case: EvidenceCase | None, initial: dict[str, Any], more: bool = False) -> None:
        """With `more`, it shows `data` again with more spare rows, unchecked."""
        stored = {}
        if case:
            spec = case.spec
            stored = {"suite": case.suite_id, "key": case.key, "held_out": case.held_out, "retired": case.retired}
            stored |= {"task": spec.task, "rubric": spec.rubric}
            for name, pairs in zip(LISTS, (spec.texts.items(), spec.expected), strict=True):
                for row, pair in enumerate(pairs):
                    stored |= {f"{name}_{row}_id": pair[0], f"{name}_{row}_text": pair[1]}
        if more:
            fixed = {name: stored[name] for name in ("suite", "key") if case}
            super().__init__(initial=data.dict() | fixed)
        else:
            super().__init__(data, initial=initial | stored)
        self.fields["suite"].queryset = Suite.objects.all()  # type: ignore[attr-defined]
        self.fields["suite"].disabled = self.fields["key"].disabled = bool(case)
        self.sizes = {}
        shown = data or stored
        for name, (first, second, height) in LISTS.items():
            given = sum(takewhile(bool, (f"{name}_{row}_id" in shown for row in count())))
            self.sizes[name] = given + (0 if self.is_bound else SPARE_ROWS)
            for row in range(self.sizes[name]):
                self.fields[f"{name}_{row}_id"] = forms.CharField(label=first, required=False, strip=False)
                self.fields[f"{name}_{row}_text"] = _text(second, height, required=False)

    def rows(self) -> dict[str, list[tuple[forms.BoundField, forms.BoundField]]]:
        return {
            name: [(self[f"{name}_{row}_id"], self[f"{name}_{row}_text"]) for row in range(size)]
            for name, size in self.sizes.items()
        }

    def clean(self) -> None:
        if self.errors:
            return
        pairs = {
            name: [pair for row in rows if "".join(pair := [self._value(field.name) for field in row]).strip()]
            for name, rows in self.rows().items()
        }
        content = {
            "records": [{"id": record_id, "text": text} for record_id, text in pairs["records"]],
            "expected": pairs["expected"],
            "rubric": self._value("rubric"),
            "task": self._value("task"),
            "split": "held_out" if self.cleaned_data["held_out"] else "development",
        }
        if not content["records"]:
            raise forms.ValidationError("A case needs a record. Give one an id and a text.")
        try:
            self.spec = parse_case(content, place="This case")
        except Refused as refusal:
            raise forms.ValidationError(str(refusal)) from None

    def _value(self, name: str) -> str:
        """Browsers rewrite line ends. Text that nobody touched must keep its bytes, or its reviews would go stale."""
        typed, stored = _as_typed(self.cleaned_data[name]), self.initial.get(name, "")
        return stored if typed == _as_typed(stored) else typed.strip()
