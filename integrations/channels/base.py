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
    """All of its text is plain, and may hold anything that a user typed. Each channel keeps it so."""

    name: str
    # What it is about, such as "alert:12".
    subject: str
    severity: Channel.Severity = Channel.Severity.INFO
    # Whether it ends what earlier events of its subject began.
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
        """For a program to read."""
        event = self.event
        common = {"severity": event.severity.value, "title": event.title, "message": event.text, "url": event.link}
        return {"namespace": self.namespace, **common, **event.properties}


def checked_url(text: str) -> str:
    try:
        url = URL(text)
        if url.scheme in ("http", "https") and url.host and text.isprintable() and " " not in text:
            # What HTTP's basic authentication can carry.
            f"{url.user}{url.password}".encode("latin-1")
            return text
    except ValueError:
        pass
    raise ValueError("must be a whole address that starts with https:// or http://")


Url = Annotated[str, Field(max_length=2000), AfterValidator(checked_url)]
Key = Annotated[str, Field(min_length=1, max_length=500)]


class Transport(BaseModel):
    """A kind of channel. Its fields are its settings, and one with `repr=False` is a secret."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True)

    label: ClassVar[str]
    # The severities that such a channel may choose; the first is the default.
    severities: ClassVar[tuple[str, ...]] = ("warning", "critical", "info")

    @property
    def destination(self) -> str:
        """As much of the address as may be shown."""
        return host_of(getattr(self, "url", ""))

    async def send(self, message: Message, client: Client) -> None:
        """Raises `TransportError` unless the message was taken."""
        raise NotImplementedError


def host_of(url: str) -> str:
    return URL(url).host_port_subcomponent or ""


def encoded(body: Mapping[str, Any]) -> bytes:
    return json.dumps(body, ensure_ascii=False).encode()


async def post(client: Client, url: str, body: bytes, headers: Mapping[str, str] | None = None) -> None:
    headers = {"Content-Type": "application/json", **(headers or {})}
    async with client.request(
        "POST", URL(url), headers=headers, body=body, timeout_s=TIMEOUT_S, max_bytes=MAX_REPLY_BYTES
    ) as response:
        response.raise_for_status(path_is_secret=True)
