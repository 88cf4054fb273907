"""Gives a plain Django form the look of the admin's own."""

from typing import Any

from django import forms
from unfold import widgets

LOOKS: dict[type[forms.Widget], Any] = {
    forms.TextInput: widgets.INPUT_CLASSES,
    forms.EmailInput: widgets.INPUT_CLASSES,
    forms.URLInput: widgets.INPUT_CLASSES,
    forms.NumberInput: widgets.INPUT_CLASSES,
    forms.PasswordInput: widgets.INPUT_CLASSES,
    forms.TimeInput: widgets.INPUT_CLASSES,
    forms.Textarea: widgets.TEXTAREA_CLASSES,
    forms.CheckboxInput: widgets.CHECKBOX_CLASSES,
}
REPLACEMENTS: dict[type[forms.Widget], Any] = {
    forms.Select: widgets.UnfoldAdminSelectWidget,
    forms.RadioSelect: widgets.UnfoldAdminRadioSelectWidget,
    forms.CheckboxSelectMultiple: widgets.UnfoldAdminCheckboxSelectMultipleWidget,
    forms.ClearableFileInput: widgets.UnfoldAdminFileFieldWidget,
}


def dress(form: forms.BaseForm) -> forms.BaseForm:
    for field in form.fields.values():
        plain = field.widget
        if classes := LOOKS.get(type(plain)):
            plain.attrs.setdefault("class", " ".join(classes))
        elif replacement := REPLACEMENTS.get(type(plain)):
            field.widget = replacement(attrs=plain.attrs)
            field.widget.is_required = plain.is_required
            if hasattr(plain, "choices"):
                field.widget.choices = plain.choices
    return form
