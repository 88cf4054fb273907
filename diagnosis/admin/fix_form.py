"""The form for editing a fix, made from its action's fields."""

from typing import Any

from django import forms

from diagnosis.fixes.actions.base import Action


class Lines(forms.CharField):
    widget = forms.Textarea(attrs={"rows": 4})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, tuple) else value

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


class FixForm(forms.Form):
    """It only reads values. The action validates them."""

    def __init__(self, data: Any, action: Action) -> None:
        super().__init__(data, initial=dict(action))
        self.fields = {name: _field(getattr(action, name)) for name in action.EDITABLE}


def _field(value: Any) -> forms.Field:
    match value:
        case bool():
            return forms.BooleanField(required=False)
        case str():
            return forms.CharField(required=False)
        case tuple():
            return Lines(required=False, help_text="One to a line.")
    return forms.FloatField(required=False)
