"""The forms that import cases, start or upload a comparison, and give a verdict."""

from typing import Any

from django import forms
from unfold.widgets import UnfoldAdminFileFieldWidget

from core.parsing import MAX_BYTES
from evidence.comparisons import MAX_CONCURRENCY, MAX_PROMPT_CHARS, MAX_REPEATS, Plan
from evidence.gate import CaseStatus
from evidence.models import Side, Suite
from evidence.reviews import MAX_REASON_CHARS
from jobs.tasks import File


class ManyFilesInput(UnfoldAdminFileFieldWidget):
    allow_multiple_selected = True


class RunFiles(forms.FileField):
    widget = ManyFilesInput({"accept": ".json"})

    def clean(self, data: Any, initial: Any = None) -> list[File]:
        clean_one = super().clean
        return [(file.name, file.read(MAX_BYTES + 1)) for file in sorted(map(clean_one, data or [None]), key=str)]


class ImportForm(forms.Form):
    name = forms.CharField(label="Suite", max_length=200, help_text="It is created if the name is new.")
    file = forms.FileField(help_text="JSON or YAML, as compare_runs takes it. Cases are matched by their ids.")
    hold_out = forms.BooleanField(required=False, label="Hold out the cases that name no split")


class ComparisonForm(forms.Form):
    suite: "forms.ModelChoiceField[Suite]" = forms.ModelChoiceField(None, empty_label=None)
    hold_out = forms.BooleanField(
        required=False,
        label="Use the held-out cases",
        help_text="Only once the candidate's design is fixed. Otherwise the development cases are used.",
    )
    notes = forms.CharField(
        required=False, max_length=2000, help_text="Conditions, such as the provider's prompt caching."
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["suite"].queryset = Suite.objects.all()  # type: ignore[attr-defined]
        for side in Side.values:
            self.fields[f"{side}_model"] = forms.CharField(label="Model", required=False, max_length=200)
            self.fields[f"{side}_version"] = forms.CharField(label="Prompt version", required=False, max_length=200)
            self.fields |= {f"{side}_{name}": field for name, field in self.more_for_a_side().items()}

    def more_for_a_side(self) -> dict[str, forms.Field]:
        raise NotImplementedError

    def sides(self) -> dict[str, list[forms.BoundField]]:
        return {side: [field for field in self if field.name.startswith(side)] for side in Side.values}

    def shared(self) -> list[forms.BoundField]:
        return [field for field in self if not field.name.startswith(tuple(Side.values))]


class StartForm(ComparisonForm):
    repeats = forms.IntegerField(
        min_value=1, max_value=MAX_REPEATS, initial=Plan().repeats, help_text="Fresh requests for each case and side."
    )
    concurrency = forms.IntegerField(
        label="Requests open at once", min_value=1, max_value=MAX_CONCURRENCY, initial=Plan().concurrency
    )
    max_tokens = forms.IntegerField(label="Longest reply, in tokens", min_value=1, initial=Plan().max_tokens)
    send_schema = forms.BooleanField(label="Send the draft's JSON schema", required=False, initial=Plan().send_schema)

    def more_for_a_side(self) -> dict[str, forms.Field]:
        return {
            "prompt": forms.CharField(label="Prompt", max_length=MAX_PROMPT_CHARS, widget=forms.Textarea({"rows": 12}))
        }


class UploadForm(ComparisonForm):
    keep_verdicts = forms.BooleanField(
        required=False, label="Keep the verdicts in the files", help_text="They are recorded under your name."
    )

    def more_for_a_side(self) -> dict[str, forms.Field]:
        return {
            "files": RunFiles(label="Runs", help_text="One file for each repeat, taken in the order of their names.")
        }


class VerdictForm(forms.Form):
    reason = forms.CharField(
        label="Reason for your verdict",
        help_text="What you saw in the draft. It is kept with your name.",
        max_length=MAX_REASON_CHARS,
        widget=forms.Textarea({"rows": 3}),
    )
    verdict = forms.ChoiceField(choices=[(verdict.value, verdict.value) for verdict in CaseStatus])
    sha256 = forms.CharField(widget=forms.HiddenInput)
    criteria_sha256 = forms.CharField(widget=forms.HiddenInput)
