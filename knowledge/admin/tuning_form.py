"""The form of the tuning: its lists as lines, and its retrieval settings as numbers."""

from typing import Any

from django import forms
from django.forms import BoundField

from knowledge.tuning.document import Retrieval, Tuning
from knowledge.tuning.lines import as_lines, read_lines
from knowledge.tuning.versions import Versioned
from tenants.errors import Refused


class Lines(forms.CharField):
    def __init__(self, part: str, example: str, help_text: str) -> None:
        self.part = part
        box = forms.Textarea({"rows": 6, "placeholder": example, "spellcheck": "false"})
        super().__init__(required=False, strip=False, widget=box, help_text=help_text)

    def clean(self, value: Any) -> list[Any]:
        try:
            return read_lines(self.part, super().clean(value))
        except Refused as error:
            raise forms.ValidationError(str(error)) from None


class TuningForm(forms.Form):
    version = forms.IntegerField(widget=forms.HiddenInput)
    ontology = Lines(
        "ontology",
        "winterize = storing drain flush",
        "One a line: a technician's term, “=”, and the manual's words for it.",
    )
    fault_codes = Lines(
        "fault_codes",
        "E102 = Cooling > Overheat alarm | coolant too hot",
        "One a line: the code, “=”, a heading or a chunk's id, and after “|” what it means. One of the two is enough.",
    )
    prompt_notes = Lines("prompt_notes", "Give torques in Nm.", "One a line: instructions for the assistant's prompt.")
    reason = forms.CharField(required=False, max_length=500, help_text="Kept in the history.")

    def __init__(self, data: Any, stored: Versioned) -> None:
        lines = {part: "\n".join(entries) for part, entries in as_lines(stored.tuning).items()}
        super().__init__(data, initial={"version": stored.version, **lines, **dict(stored.tuning.retrieval)})
        for name, schema in Retrieval.model_json_schema()["properties"].items():
            kind = forms.IntegerField if schema["type"] == "integer" else forms.FloatField
            self.fields[name] = kind(
                label=schema["title"].capitalize(),
                help_text=f"{schema['description']} Empty means {schema['default']:g}.",
                required=False,
                min_value=schema["minimum"],
                max_value=schema["maximum"],
            )

    def retrieval(self) -> list[BoundField]:
        return [self[name] for name in Retrieval.model_fields]

    def tuning(self) -> Tuning:
        given = {name: value for name, value in self.cleaned_data.items() if value is not None}
        return Tuning().but(**{name: value for name, value in given.items() if name not in ("version", "reason")})
