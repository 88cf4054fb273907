"""PostHog, for analytics."""

from pydantic import Field
from yarl import URL

from integrations.channels.base import Key, Message, Transport, Url, post
from integrations.http import Client


class PostHog(Transport):
    label = "PostHog"
    severities = ("info", "warning", "critical")

    api_key: Key = Field(repr=False, title="Project API key", description="It starts with phc_.")
    url: Url = Field(
        "https://us.i.posthog.com", title="Host", description="In the EU: https://eu.i.posthog.com. Or your own."
    )

    async def send(self, message: Message, client: Client) -> None:
        body = {
            "api_key": self.api_key,
            "event": message.event.name,
            "distinct_id": message.namespace,
            # With the same id and time, PostHog counts a repeat once.
            "uuid": str(message.id),
            "timestamp": message.event.at.isoformat(),
            "properties": {**message.data, "$process_person_profile": False},
        }
        await post(client, str(URL(self.url) / "i/v0/e/"), body)
