"""The forms that edit and import diagnostic templates."""

from typing import Any

from django import forms

from knowledge.admin.documents import Files
from knowledge.diagnostics.outline import read_outline, write_outline
from knowledge.diagnostics.reading import build
from knowledge.diagnostics.tree import MAX_NAME_CHARS, Tree
from knowledge.models import DiagnosticTemplate

EXAMPLE = """Check: Is pilot water flowing?
  If: yes
    Cause: Stuck thermostat
    Repair: Replace the thermostat.
  If: no
    Cause: Worn impeller
    Repair: Replace the impeller."""


class TemplateForm(forms.Form):
    seen = forms.IntegerField(widget=forms.HiddenInput, initial=0)
    name = forms.CharField(max_length=MAX_NAME_CHARS, help_text="Sessions and diagnostic queries refer to it.")
    symptoms = forms.CharField(
        widget=forms.Textarea({"rows": 2}), help_text="One to a line, in the ways that technicians say it."
    )
    telemetry = forms.CharField(
        label="Telemetry conditions",
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="One to a line, such as “coolant_c > 100”. Readings that break one rule the template out.",
    )
    source = forms.CharField(required=False, help_text="Where it comes from, such as a manual's section.")
    outline = forms.CharField(
        label="Checks and causes",
        strip=False,
        widget=forms.Textarea({"rows": 18, "wrap": "off", "placeholder": EXAMPLE, "spellcheck": "false"}),
        help_text="Indent each “If:” under its “Check:”, and follow it with a “Check:”, or a “Cause:” and its "
        "“Repair:”. To reach one twice, label it, as “Check [fuel]:”, and write “Go to: fuel”.",
    )

    def __init__(self, data: Any, template: DiagnosticTemplate | None) -> None:
        super().__init__(data)
        if template:
            tree = template.latest.tree
            self.fields["name"].disabled = True
            self.initial = {
                "seen": template.versions.count(),
                "name": tree.name,
                "symptoms": "\n".join(tree.symptoms),
                "telemetry": "\n".join(tree.telemetry),
                "source": tree.source,
                "outline": write_outline(tree),
            }

    def tree(self) -> Tree:
        """Raises `Refused`."""
        given = self.cleaned_data
        lists = {name: [line for line in given[name].split("\n") if line.strip()] for name in ("symptoms", "telemetry")}
        return build(
            {"name": given["name"], "source": given["source"], "nodes": read_outline(given["outline"]), **lists}
        )


class ImportForm(forms.Form):
    chosen = forms.Field(label="Files", widget=Files({"accept": ".json,.yaml,.yml"}), help_text="One or several.")
    draft = forms.BooleanField(label="Import as drafts, to approve later", required=False)
