"""Merges what two people did to one form, so that neither undoes the other's change unseen.

A page carries a digest of each value that it was opened with. On saving, a box that this person left alone takes the
value that is stored now. A box that both changed is a conflict: nothing is saved, and the page shows the stored value.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, TypeVar

from django import forms
from django.db import transaction
from django.http import QueryDict

from core.text import one_line
from tenants.middleware import SEEN_FIELD

Form = TypeVar("Form", bound=forms.BaseForm)
# A form's values as a browser would post them.
Posted = dict[str, list[str]]

MOST_SHOWN = 12
# Rows such as records_0_id shift when one is removed, so they are compared as one.
_ROW = re.compile(r"_\d+_\w+$")


def merged_form(request: Any, build: Callable[[QueryDict | None], Form]) -> Form:
    """`build(data)` makes the form on what is stored now. Returns it bound to the merged values, if this is a POST."""
    fresh = build(None)
    stored, labels = _stored(fresh)
    now = {name: _digest(values) for name, values in stored.items()}
    request.seen = " ".join(f"{name}={digest}" for name, digest in now.items())
    if request.method != "POST":
        return fresh
    data, conflicts = request.POST.copy(), []
    for name, _, then in (pair.partition("=") for pair in data.get(SEEN_FIELD, "").split()):
        if now.get(name, then) == then:
            continue
        typed = {key: data.getlist(key) for key in data if key in stored[name] or _ROW.sub("", key) == name}
        if _digest(typed) == then:
            for key in {*typed, *stored[name]}:
                data.pop(key, None)
            for key, values in stored[name].items():
                if values:
                    data.setlist(key, values)
        elif _digest(typed) != now[name]:
            conflicts.append(f"{labels[name]} {_difference(stored[name], typed)}")
    form = build(data)
    if conflicts:
        intro = "Not saved: someone else changed the same thing while you were editing. Saving again replaces theirs."
        form.add_error(None, "\n".join([intro, *conflicts]))
    return form


def one_at_a_time(view: Callable[..., Any]) -> Callable[..., Any]:
    """For a quick view with a `merged_form` and no version of its own: nobody saves between its merge and its save."""

    @wraps(view)
    def locked(admin: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        if request.method != "POST":
            return view(admin, request, *args, **kwargs)
        with transaction.atomic():
            request.namespace.lock()
            return view(admin, request, *args, **kwargs)

    return locked


def _stored(form: forms.BaseForm) -> tuple[dict[str, Posted], dict[str, str]]:
    values: dict[str, Posted] = {}
    labels = {}
    for field in form:
        if not field.field.disabled:
            name = _ROW.sub("", field.html_name)
            values.setdefault(name, {}).update(_as_posted(field))
            labels[name] = f"“{field.label if name == field.html_name else name.capitalize()}”"
    return values, labels


def _as_posted(field: forms.BoundField) -> Posted:
    widget, name, value = field.field.widget, field.html_name, field.value()
    if own := getattr(widget, "as_posted", None):
        return own(name, value)
    if isinstance(widget, forms.CheckboxInput):
        return {name: ["on"] if value else []}
    shown = widget.format_value(value)
    return {name: [str(one) for one in shown] if isinstance(shown, list) else [str(shown or "")]}


def _lines(values: Posted) -> list[str]:
    """Browsers rewrite line ends, and a form may have empty rows."""
    return [
        line.strip() for key in sorted(values) for text in values[key] for line in text.splitlines() if line.strip()
    ]


def _digest(values: Posted) -> str:
    return hashlib.sha256(json.dumps(_lines(values)).encode()).hexdigest()[:12]


def _difference(stored: Posted, typed: Posted) -> str:
    theirs, mine = _lines(stored), _lines(typed)
    if len(theirs) <= 3:
        return f"is now {_listed(theirs) or 'empty'}."
    added, lacking = _listed(_besides(theirs, mine)), _listed(_besides(mine, theirs))
    parts = [f"has {added}"] * bool(added) + [f"lacks {lacking}"] * bool(lacking)
    return f"now {', and '.join(parts) or 'has another order'}, unlike yours."


def _besides(lines: list[str], others: Iterable[str]) -> list[str]:
    known = set(others)
    return [line for line in lines if line not in known]


def _listed(lines: list[str]) -> str:
    more = len(lines) - MOST_SHOWN
    return ", ".join(f"“{one_line(line, 500)}”" for line in lines[:MOST_SHOWN]) + f" and {more} more lines" * (more > 0)
