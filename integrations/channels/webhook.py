"""Signed JSON for any receiver, following the Standard Webhooks specification."""

from django.utils import timezone
from pydantic import Field
from standardwebhooks import webhooks

from integrations.channels.base import Message, Transport, Url, as_json, post
from integrations.http import Client


class Webhook(Transport):
    label = "Webhook"

    url: Url = Field(repr=False, title="URL", description="Each event is posted here as JSON.")
    secret: str = Field(
        "",
        repr=False,
        max_length=500,
        title="Signing secret",
        description="Optional. It starts with whsec_, and lets the receiver verify each message.",
    )

    def _signer(self) -> webhooks.Webhook:
        try:
            return webhooks.Webhook(self.secret)
        except (ValueError, webhooks.EmptyWebhookSecretError):
            return webhooks.Webhook(self.secret.encode())

    async def send(self, message: Message, client: Client) -> None:
        body = {"type": message.event.name, "timestamp": message.event.at.isoformat(), "data": message.data}
        # Each attempt is signed afresh, since receivers refuse an old timestamp.
        message_id, now = f"msg_{message.id.hex}", timezone.now()
        headers = {"webhook-id": message_id, "webhook-timestamp": str(int(now.timestamp()))}
        if self.secret:
            headers["webhook-signature"] = self._signer().sign(message_id, now, as_json(body).decode())
        await post(client, self.url, body, headers)
