"""What an event is, and what each kind of channel must be able to do with one."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, ClassVar
from uuid import UUID

from django.utils import timezone
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue
from yarl import URL

from integrations.http import Client
from integrations.models import Channel

TIMEOUT_S = 10.0
MAX_REPLY_BYTES = 1_000_000


class Event(BaseModel):
    """Its text is plain, and may hold anything that a user typed. A channel must not let it become markup."""

    name: str
    # What it is about, such as "alert:12".
    subject: str
    severity: Channel.Severity = Channel.Severity.INFO
    # True if it ends the problem that earlier events on its subject reported.
    resolves: bool = False
    title: str
    text: str = ""
    lines: list[str] = []
    link: str = ""
    properties: dict[str, JsonValue] = {}
    at: datetime = Field(default_factory=timezone.now)


@dataclass(frozen=True)
class Message:
    """An event on its way to one channel."""

    id: UUID
    namespace: str
    event: Event

    @property
    def data(self) -> dict[str, JsonValue]:
        """The event as flat JSON, for a receiver that is a program."""
        event = self.event
        common = {"severity": event.severity.value, "title": event.title, "message": event.text, "url": event.link}
        return {"namespace": self.namespace, **common, **event.properties}


def checked_url(text: str) -> str:
    try:
        url = URL(text)
        if url.scheme in ("http", "https") and url.host and text.isprintable() and " " not in text:
            # HTTP basic authentication can carry only Latin-1.
            f"{url.user}{url.password}".encode("latin-1")
            return text
    except ValueError:
        pass
    raise ValueError("must be a whole address that starts with https:// or http://")


Url = Annotated[str, Field(max_length=2000), AfterValidator(checked_url)]
Key = Annotated[str, Field(min_length=1, max_length=500)]


class Transport(BaseModel):
    """A kind of channel. Its fields are its settings, and make its form. A field with `repr=False` is a secret."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True)

    label: ClassVar[str]
    # The severities that such a channel may choose; the first is the default.
    severities: ClassVar[tuple[str, ...]] = ("warning", "critical", "info")

    @property
    def destination(self) -> str:
        """As much of the address as may be shown."""
        return URL(getattr(self, "url", "")).host_port_subcomponent or self.label

    @classmethod
    def setup_warning(cls) -> str:
        """Shown above the form, if the installation lacks something that this kind needs."""
        return ""

    async def send(self, message: Message, client: Client) -> None:
        """Raises `TransportError` unless the receiver accepted the message. The caller retries."""
        raise NotImplementedError


def as_json(body: Mapping[str, Any]) -> bytes:
    return json.dumps(body, ensure_ascii=False).encode()


async def post(client: Client, url: str, body: Mapping[str, Any], headers: Mapping[str, str] | None = None) -> None:
    """Post JSON to an allowed address. Raises `TransportError` unless the status is 2xx."""
    headers = {"Content-Type": "application/json", **(headers or {})}
    async with client.request(
        "POST", URL(url), headers=headers, body=as_json(body), timeout_s=TIMEOUT_S, max_bytes=MAX_REPLY_BYTES
    ) as response:
        response.raise_for_status()
