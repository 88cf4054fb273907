"""The pages that list, edit and test a namespace's channels."""

from contextlib import suppress
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import OuterRef, Subquery
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect
from django.utils.decorators import method_decorator
from django.views.decorators.debug import sensitive_post_parameters
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from core.errors import Refused, problems
from integrations.channels import KINDS
from integrations.channels.base import Transport
from integrations.channels.deliveries import send_again, send_test
from integrations.channels.store import ChannelSettings, delete_channel, save_channel, transport_of
from integrations.models import Channel, Delivery
from tenants.admin.base import OwnedAdmin, actor_of, form_page
from tenants.admin.edits import merged_form
from tenants.middleware import Request
from tenants.roles import Role

RECENT = 25


class ChannelForm(forms.Form):
    """Made from the fields of the channel's `Transport`. A stored secret is never put into it."""

    name = forms.CharField(max_length=100)

    def __init__(self, data: QueryDict | None, *, channel: Channel) -> None:
        self.channel, self.kind = channel, KINDS[channel.kind]
        self.stored: dict[str, Any] = {}
        # If the encryption key is lost, the form starts empty.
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
        value = self.stored.get(name, setting.default if not setting.is_required() else "")
        return (forms.BooleanField if setting.annotation is bool else forms.CharField)(
            label=setting.title,
            help_text=setting.description or "",
            initial=", ".join(value) if isinstance(value, list) else value,
            # An empty box means the default, which would be a surprise unless the default is empty too.
            required=setting.annotation is not bool and bool(setting.is_required() or setting.default),
        )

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
        values = {}
        for name, setting in self.kind.model_fields.items():
            value = self.cleaned_data.get(name, "")
            if not setting.repr:
                value = "" if self.cleaned_data.get(f"remove_{name}") else value or self.stored.get(name, "")
            if value != "":
                values[name] = value
        try:
            self.transport = self.kind.model_validate(values)
        except ValidationError as error:
            for place, message in problems(error):
                if (name := place.partition("[")[0]) not in self.errors:
                    self.add_error(name or None, f"It {message}" if message.startswith("must") else message)
        else:
            self._keep_secrets_at_their_host(self.transport)

    def _keep_secrets_at_their_host(self, transport: Transport) -> None:
        """A new host needs the secrets again. Otherwise an editor could have them sent to their own server."""
        if self.stored and transport.destination != self.channel.destination:
            for name, setting in self.kind.model_fields.items():
                if setting.is_required() and not setting.repr and not self.cleaned_data.get(name):
                    self.add_error(name, "The host has changed, so enter this again.")

    def settings(self) -> ChannelSettings:
        common = {name: self.cleaned_data[name] for name in ("name", "severity", "enabled")}
        return ChannelSettings.model_validate({"kind": self.channel.kind, **common, **self.transport.model_dump()})


@admin.register(Channel)
class ChannelAdmin(OwnedAdmin):
    view_role = Role.ADMIN

    def get_urls(self) -> list[Any]:
        return [
            self.route("", self.listing, "changelist", methods=["GET"]),
            self.route("add/", self.add),
            self.route("<int:object_id>/change/", self.change),
            self.route("<int:object_id>/test/", self.test, methods=["POST"]),
            self.route("<int:object_id>/delete/", self.delete),
            self.route("again/<int:delivery_id>/", self.again, methods=["POST"]),
        ]

    def listing(self, request: Request) -> HttpResponse:
        last = Delivery.objects.filter(channel=OuterRef("pk")).values("error")[:1]
        channels = Channel.objects.annotate(last_error=Subquery(last))
        return self.render(
            request,
            "integrations/channels/list.html",
            title="Channels",
            channels=[(channel, KINDS[channel.kind].label) for channel in channels],
            kinds={name: kind.label for name, kind in KINDS.items()},
            deliveries=_recent(),
        )

    def add(self, request: Request) -> HttpResponse:
        if (kind := request.GET.get("kind", "")) not in KINDS:
            return self.listing(request)
        return self._edit(request, Channel(namespace=request.namespace, kind=kind), f"New {KINDS[kind].label} channel")

    def change(self, request: Request, object_id: int) -> HttpResponse:
        channel = self.row(request, object_id)
        title = f"{KINDS[channel.kind].label} channel"
        return self._edit(request, channel, title, original=channel, deliveries=_recent(channel=channel))

    @method_decorator(sensitive_post_parameters())
    def _edit(self, request: Request, channel: Channel, title: str, **context: Any) -> HttpResponse:
        form = merged_form(request, lambda data: ChannelForm(data, channel=channel))
        if form.is_valid():
            try:
                save_channel(channel=channel, settings=form.settings(), actor=actor_of(request))
            except Refused as refusal:
                form.add_error(None, str(refusal))
            else:
                messages.success(request, f"Saved the channel {channel.name}.")
                return self.test(request, channel.pk) if "test" in request.POST else redirect(self.url())
        context["warning"] = form.kind.setup_warning()
        template = "integrations/channels/edit.html"
        return form_page(request, form, title, back=self.url(), template=template, opts=self.opts, **context)

    def test(self, request: Request, object_id: int) -> HttpResponse:
        channel = self.row(request, object_id)
        if error := send_test(channel=channel).error:
            messages.error(request, f"The test did not reach {channel.name}. {error}")
        else:
            messages.success(request, f"Sent a test to {channel.name}.")
        return redirect(self.url())

    def again(self, request: Request, delivery_id: int) -> HttpResponse:
        delivery = get_object_or_404(Delivery.objects.all(), pk=delivery_id)
        try:
            send_again(delivery=delivery, actor=actor_of(request))
        except Refused as refusal:
            messages.error(request, str(refusal))
        else:
            messages.success(request, f"A worker will send the message to {delivery.channel.name} again.")
        return redirect(self.url())

    def delete(self, request: Request, object_id: int) -> HttpResponse:
        channel = self.row(request, object_id)
        if request.method == "POST":
            delete_channel(channel=channel, actor=actor_of(request))
            messages.success(request, f"Deleted the channel {channel.name}.")
            return redirect(self.url())
        intro = "Its secrets and its deliveries go with it, also those that are not yet sent."
        title = f"Delete the channel {channel.name}?"
        return form_page(request, None, title, intro=intro, submit="Delete", back=self.url())


def _recent(**filters: Channel) -> list[Delivery]:
    return list(Delivery.objects.filter(**filters).select_related("channel")[:RECENT])
