"""A form with a field for each field of a pydantic model, so that a setting added there appears here."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, Union, get_args, get_origin

import yaml
from django import forms
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from core.errors import Refused
from core.parsing import parse_yaml
from evals.queries.formats.values import as_data


@dataclass(frozen=True)
class FormSection:
    title: str
    # Each field's name, with its label and its help.
    fields: dict[str, tuple[str, str]]
    # Closed until one of its fields holds something other than its default.
    folded: bool = False


@dataclass(frozen=True)
class BoundSection:
    title: str
    fields: list[forms.BoundField]
    is_open: bool


class LinesField(forms.CharField):
    """A structure that is edited as text, in a box that grows with it. By default, `name: value` lines."""

    def __init__(self, *, rows: int = 2, code: bool = False, **options: Any) -> None:
        attrs = {"rows": rows, "data-grows": "code" if code else "text", "spellcheck": str(not code).lower()}
        super().__init__(widget=forms.Textarea(attrs), **{"required": False, **options})

    def write(self, value: Any) -> str:
        return yaml.safe_dump(value, allow_unicode=True, sort_keys=False, width=10_000).strip() if value else ""

    def read(self, text: str) -> Any:
        return as_data(parse_yaml(text, filename="This box", as_typed=True))

    def clean(self, value: Any) -> Any:
        text = super().clean(value).replace("\r\n", "\n")
        try:
            return self.read(text) if text else None
        except (Refused, ValueError) as error:
            raise forms.ValidationError(str(error)) from None


class Prose(LinesField):
    def write(self, value: Any) -> str:
        return value or ""

    def read(self, text: str) -> str:
        return text


class SchemaForm(forms.Form):
    """A nested model's fields are named like `stream.delta`. Fields that no section lists go into the last one."""

    schema: ClassVar[type[BaseModel]]
    layout: ClassVar[tuple[FormSection, ...]]

    def __init__(
        self, data: Any = None, *, stored: Mapping[str, Any], usual: Mapping[str, Any] | None = None, **options: Any
    ) -> None:
        """A value that equals the one in `usual` counts as a default, so it doesn't unfold its section."""
        super().__init__(data, **options)
        self._leaves = dict(_leaves(self.schema))
        self._defaults = {name: _default(info) for name, info in self._leaves.items()}
        self._stored = {name: _at(stored, name, default) for name, default in self._defaults.items()}
        self._usual = {name: _at(usual or {}, name, default) for name, default in self._defaults.items()}
        for name, info in self._leaves.items():
            field = self.fields[name] = self.fields.get(name) or self.field_for(name, info)
            field.label, field.help_text = info.title or _spelled(name), info.description or ""
            field.required = info.is_required() and "." not in name
            self.initial[name] = (
                field.write(self._stored[name]) if isinstance(field, LinesField) else self._stored[name]
            )
        for section in self.layout:
            for name in section.fields.keys() & self.fields.keys():
                field, (label, help_text) = self.fields[name], section.fields[name]
                field.label, field.help_text = label, help_text or field.help_text

    def field_for(self, name: str, info: FieldInfo) -> forms.Field:
        kind = _kind(info.annotation)
        if kind is bool:
            return forms.BooleanField()
        if kind in (int, float):
            return (forms.IntegerField if kind is int else forms.FloatField)()
        if kind is str:
            return forms.CharField()
        if words := get_args(kind) if get_origin(kind) is Literal else _is(kind, Enum) and [w.value for w in kind]:
            choices = [*([("", "None")] if info.default is None else []), *((word, word) for word in words)]
            return forms.ChoiceField(choices=choices)
        return LinesField()

    def values(self) -> dict[str, Any]:
        """What the valid form says, in the schema's shape. An empty box is None where that is allowed."""
        values: dict[str, Any] = {}
        groups = {name.partition(".")[0] for name in self._leaves if "." in name and self._is_set(name)}
        for name, info in self._leaves.items():
            group, _, key = name.rpartition(".")
            value = self.cleaned_data[name]
            is_empty = value is None or value == ""
            if (not group or group in groups) and (not is_empty or _takes_none(info)):
                (values.setdefault(group, {}) if group else values)[key] = None if is_empty else value
        return values

    def add_errors(self, error: ValidationError) -> None:
        for problem in error.errors(include_input=False, include_url=False):
            places = (".".join(map(str, problem["loc"][:depth])) for depth in (2, 1))
            name = next((place for place in places if place in self.fields), None)
            message = problem["msg"].removeprefix("Value error, ")
            # A union reports once for each of its members.
            if name not in self.errors:
                self.add_error(name, f"{message[0].upper()}{message[1:].rstrip('.')}.")

    @property
    def sections(self) -> list[BoundSection]:
        listed = {name for section in self.layout for name in section.fields}
        others = [field.name for field in self.visible_fields() if field.name not in listed]
        bound = []
        for section in self.layout:
            names = [name for name in section.fields if name in self.fields]
            names += others if section is self.layout[-1] else []
            is_used = any(name in self.errors or self._differs_from_default(name) for name in names)
            bound.append(BoundSection(section.title, [self[name] for name in names], is_used or not section.folded))
        return bound

    def _is_set(self, name: str) -> bool:
        # Not `in`, which would take a price of 0 for False.
        value = self.cleaned_data.get(name)
        return value is not False and value not in (None, "", self._defaults[name])

    def _differs_from_default(self, name: str) -> bool:
        if name not in self._leaves:
            return False
        if self.is_bound:
            return self._is_set(name) and self.cleaned_data[name] != self._usual[name]
        return self._stored[name] != self._usual[name]


def _leaves(schema: type[BaseModel]) -> Iterator[tuple[str, FieldInfo]]:
    for name, info in schema.model_fields.items():
        if _is(kind := _kind(info.annotation), BaseModel):
            yield from ((f"{name}.{key}", inner) for key, inner in kind.model_fields.items())
        else:
            yield name, info


def _kind(annotation: Any) -> Any:
    """The one type that a field holds, None aside."""
    while get_origin(annotation) in (Annotated, Union, UnionType):
        members = [member for member in get_args(annotation) if member is not NoneType]
        if get_origin(annotation) is not Annotated and len(members) > 1:
            break
        annotation = members[0]
    return annotation


def _is(kind: Any, base: type) -> bool:
    return isinstance(kind, type) and issubclass(kind, base)


def _takes_none(info: FieldInfo) -> bool:
    return NoneType in get_args(info.annotation)


def _default(info: FieldInfo) -> Any:
    return None if info.is_required() else info.get_default(call_default_factory=True)


def _at(stored: Mapping[str, Any], name: str, default: Any) -> Any:
    group, _, key = name.rpartition(".")
    return ((stored.get(group) or {}) if group else stored).get(key, default)


def _spelled(name: str) -> str:
    return name.replace("_", " ").replace(".", ": ").capitalize()
