"""PagerDuty's Events API v2: an alert triggers an incident, and its recovery resolves it."""

from typing import Any

from pydantic import Field

from integrations.channels.base import Key, Message, Transport, Url, post
from integrations.http import Client

SUMMARY_LIMIT = 1024


class PagerDuty(Transport):
    label = "PagerDuty"
    severities = ("critical", "warning")

    routing_key: Key = Field(
        repr=False,
        title="Integration key",
        description="For Events API v2. A test opens a real incident.",
    )
    url: Url = Field(
        "https://events.pagerduty.com/v2/enqueue",
        title="URL",
        description="In the EU region: https://events.eu.pagerduty.com/v2/enqueue",
    )

    async def send(self, message: Message, client: Client) -> None:
        event = message.event
        body: dict[str, Any] = {
            "routing_key": self.routing_key,
            "event_action": "resolve" if event.resolves else "trigger",
            "dedup_key": f"planara-eval/{message.namespace}/{event.subject}",
        }
        if not event.resolves:
            body["payload"] = {
                "summary": f"{event.title}. {event.text}".encode()[:SUMMARY_LIMIT].decode(errors="ignore"),
                "source": message.namespace,
                "severity": event.severity.value,
                "class": event.name,
                "timestamp": event.at.isoformat(),
                "custom_details": message.data,
            }
            body["links"] = [{"href": event.link, "text": "Open in Planara Eval"}] if event.link else []
        await post(client, self.url, body)
