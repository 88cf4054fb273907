"""Slack, through an incoming webhook."""

from html import escape
from typing import Any

from pydantic import Field

from core.text import one_line
from integrations.channels.base import Message, Transport, Url, post
from integrations.http import Client

HEADER_LIMIT = 150
SECTION_LIMIT = 3000


class Slack(Transport):
    label = "Slack"

    url: Url = Field(repr=False, title="Webhook URL", description="From your Slack app's Incoming Webhooks page.")

    async def send(self, message: Message, client: Client) -> None:
        event = message.event
        blocks: list[dict[str, Any]] = [{"type": "header", "text": _plain(one_line(event.title, HEADER_LIMIT))}]
        for text in filter(None, (event.text, "\n".join(f"• {line}" for line in event.lines))):
            blocks.append({"type": "section", "text": _plain(text[:SECTION_LIMIT])})
        if event.link:
            link = f"<{escape(event.link, quote=False)}|Open in Planara Eval>"
            blocks.append({"type": "section", "text": {"type": "mrkdwn", "text": link}})
        # A notification shows this in place of the blocks. It has no plain form, so its markup is escaped.
        preview = escape(one_line(f"{event.title}. {event.text}", 300), quote=False)
        await post(client, self.url, {"text": preview, "mrkdwn": False, "blocks": blocks})


def _plain(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": text, "emoji": False}
