"""Saves and deletes channels. Their settings are stored encrypted."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from django.db import transaction
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from core.errors import Refused, explain
from core.text import one_line
from integrations.channels import KINDS
from integrations.channels.base import Transport
from integrations.models import Channel
from tenants import audit
from tenants.models import Namespace
from tenants.secrets import seal, unseal

MAX_CHANNELS = 50

AnyCase = Annotated[str, BeforeValidator(lambda word: str(word).strip().lower())]


class ChannelSettings(BaseModel):
    """What all channels have. Any other key is a setting of its kind."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    kind: AnyCase
    name: str = Field("", max_length=100)
    severity: AnyCase = ""
    enabled: bool = True

    def transport(self) -> Transport:
        if self.kind not in KINDS:
            raise Refused(f"There is no kind of channel {one_line(self.kind, 40)!r}. Use one of {', '.join(KINDS)}.")
        kind = KINDS[self.kind]
        if self.severity and self.severity not in kind.severities:
            raise Refused(f"severity: for {kind.label} it is one of {', '.join(kind.severities)}")
        try:
            return kind.model_validate(self.model_extra)
        except ValidationError as error:
            raise Refused(explain(error)) from None


def transport_of(channel: Channel) -> Transport:
    return KINDS[channel.kind].model_validate(unseal(channel.sealed))


@transaction.atomic
def save_channel(*, channel: Channel, settings: ChannelSettings, actor: str) -> Channel:
    """Fill a new or stored channel, and save it."""
    transport = settings.transport()
    channel.namespace.lock()
    others = Channel.objects.exclude(pk=channel.pk)
    channel.name = one_line(settings.name, 100) or settings.kind
    if others.filter(name=channel.name).exists():
        raise Refused(f"There is already a channel named {channel.name}. Choose another name.")
    if others.count() >= MAX_CHANNELS:
        raise Refused(f"A namespace has {MAX_CHANNELS} channels at most. Delete one first.")
    channel.kind, channel.enabled = settings.kind, settings.enabled
    channel.severity = settings.severity or transport.severities[0]
    channel.sealed, channel.destination = seal(transport.model_dump(mode="json")), transport.destination
    channel.save()
    summary = f"Saved the channel {channel.name}: {transport.label}, to {channel.destination}."
    audit.record(namespace=channel.namespace, actor=actor, action="channel_saved", summary=summary)
    return channel


@transaction.atomic
def delete_channel(*, channel: Channel, actor: str) -> None:
    summary = f"Deleted the channel {channel.name}."
    audit.record(namespace=channel.namespace, actor=actor, action="channel_deleted", summary=summary)
    channel.delete()


@transaction.atomic
def configure_channels(*, namespace: Namespace, listed: Sequence[Mapping[str, Any]], actor: str) -> list[str]:
    """Make these the channels that come from a file, matched by name. Those made in the admin stay."""
    unnamed = Counter[str]()
    names: list[str] = []
    for number, entry in enumerate(listed):
        try:
            settings = ChannelSettings.model_validate(entry)
            if not settings.name:
                unnamed[settings.kind] += 1
                settings.name = f"{settings.kind} {unnamed[settings.kind]}".removesuffix(" 1")
            named = Channel.objects.filter(name=one_line(settings.name, 100), from_file=True)
            stored = named.exclude(name__in=names).first()
            channel = stored or Channel(namespace=namespace)
            channel.from_file = True
            names.append(save_channel(channel=channel, settings=settings, actor=actor).name)
        except (ValidationError, Refused) as error:
            problem = explain(error) if isinstance(error, ValidationError) else error
            raise Refused(f"channels[{number}]: {problem}") from None
    lines = [f"Channels: {', '.join(names) or 'none'}."]
    for dropped in Channel.objects.filter(from_file=True).exclude(name__in=names):
        lines.append(f"Deleted the channel {dropped.name}, which the file no longer lists.")
        delete_channel(channel=dropped, actor=actor)
    return lines
