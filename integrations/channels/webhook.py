"""Any program, by the Standard Webhooks specification."""

from django.utils import timezone
from pydantic import Field, field_validator
from standardwebhooks import webhooks

from integrations.channels.protocol import Message, Transport, Url, encoded, post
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

    @field_validator("secret")
    @classmethod
    def _can_sign(cls, secret: str) -> str:
        try:
            if secret:
                webhooks.Webhook(secret)
        except (ValueError, webhooks.EmptyWebhookSecretError):
            raise ValueError("must be whsec_ and then base64, as `openssl rand -base64 32` prints it") from None
        return secret

    async def send(self, message: Message, client: Client) -> None:
        body = encoded({"type": message.event.name, "timestamp": message.event.at.isoformat(), "data": message.data})
        # Each attempt is signed afresh, since receivers refuse an old timestamp.
        message_id, now = f"msg_{message.id.hex}", timezone.now()
        headers = {"webhook-id": message_id, "webhook-timestamp": str(int(now.timestamp()))}
        if self.secret:
            headers["webhook-signature"] = webhooks.Webhook(self.secret).sign(message_id, now, body.decode())
        await post(client, self.url, body, headers)
