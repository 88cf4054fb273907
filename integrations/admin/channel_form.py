"""The form for a channel, made from its kind's settings. A stored secret never enters it."""

from contextlib import suppress
from typing import Any

from django import forms
from django.http import QueryDict
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from integrations.channels.protocol import Transport
from integrations.channels.store import KINDS, ChannelSettings, transport_of
from integrations.models import Channel
from tenants.errors import Refused

PREFIX = "Value error, "


class ChannelForm(forms.Form):
    name = forms.CharField(max_length=100)

    def __init__(self, data: QueryDict | None, *, channel: Channel) -> None:
        self.channel, self.kind = channel, KINDS[channel.kind]
        self.stored: dict[str, Any] = {}
        # If their key is lost, the settings are entered again.
        with suppress(Refused):
            self.stored = transport_of(channel).model_dump() if channel.pk else {}
        initial = {"name": channel.name or channel.kind, "severity": channel.severity, "enabled": channel.enabled}
        super().__init__(data, initial=initial, label_suffix="")
        for name, setting in self.kind.model_fields.items():
            self.fields[name] = self._plain(name, setting) if setting.repr else self._secret(name, setting)
            if self.stored.get(name) and not (setting.repr or setting.is_required()):
                self.fields[f"remove_{name}"] = forms.BooleanField(label="Remove the stored one", required=False)
        choices = [(severity, Channel.Severity(severity).label) for severity in self.kind.severities]
        self.fields["severity"] = forms.ChoiceField(label="Receives", choices=choices)
        self.fields["enabled"] = forms.BooleanField(required=False)

    def _plain(self, name: str, setting: FieldInfo) -> forms.Field:
        value = self.stored.get(name, "" if setting.is_required() else setting.default)
        shown = ", ".join(value) if isinstance(value, list) else value
        return forms.CharField(label=setting.title, help_text=setting.description or "", initial=shown)

    def _secret(self, name: str, setting: FieldInfo) -> forms.Field:
        is_stored = bool(self.stored.get(name))
        attributes = {"autocomplete": "new-password", "placeholder": "Stored. Leave empty to keep it." * is_stored}
        return forms.CharField(
            label=setting.title,
            help_text=setting.description or "",
            required=setting.is_required() and not is_stored,
            widget=forms.PasswordInput(attributes),
        )

    def clean(self) -> None:
        values = {
            name: self.cleaned_data.get(name) or self.stored.get(name, "")
            for name in self.kind.model_fields
            if not self.cleaned_data.get(f"remove_{name}")
        }
        try:
            self.transport = self.kind.model_validate(values)
        except ValidationError as error:
            for problem in error.errors():
                if (name := str(problem["loc"][0])) not in self.errors:
                    self.add_error(name, problem["msg"].replace(f"{PREFIX}must", "It must").removeprefix(PREFIX))
        else:
            self._keep_secrets_at_their_host(self.transport)

    def _keep_secrets_at_their_host(self, transport: Transport) -> None:
        """Or whoever may edit a channel could read its key, by having it sent to a server of their own."""
        if self.stored and transport.destination != self.channel.destination:
            for name, setting in self.kind.model_fields.items():
                if setting.is_required() and not setting.repr and not self.cleaned_data.get(name):
                    self.add_error(name, "The host has changed, so enter this again.")

    def settings(self) -> ChannelSettings:
        common = {name: self.cleaned_data[name] for name in ("name", "severity", "enabled")}
        return ChannelSettings.model_validate({"kind": self.channel.kind, **common, **self.transport.model_dump()})
