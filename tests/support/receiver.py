"""The far end of a channel, on loopback."""

import json
from dataclasses import dataclass

from aiohttp import web

from integrations.channels.store import ChannelSettings, save_channel
from integrations.models import Channel

SECRET = "whsec_c2lnbmluZy1rZXktZm9yLXRoZS10ZXN0cw=="
SETTINGS = {"webhook": {"secret": SECRET}, "pagerduty": {"routing_key": "R0UT1NG"}, "posthog": {"api_key": "phc_key"}}


@dataclass
class Received:
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Receiver:
    """Answers with each of `statuses` in turn, and then with 200."""

    def __init__(self, serve):
        self.got, self.statuses, self.headers = [], [], {}
        self.url = serve(self._handle)

    def channel(self, namespace, kind="webhook", **settings):
        settings = ChannelSettings(kind=kind, **{"url": self.url, **SETTINGS.get(kind, {}), **settings})
        return save_channel(channel=Channel(namespace=namespace), settings=settings, actor="test")

    @property
    def events(self):
        """As a webhook names them."""
        return [one.json["type"] for one in self.got]

    async def _handle(self, request):
        self.got.append(Received(request.path, dict(request.headers), await request.read()))
        return web.Response(status=self.statuses.pop(0) if self.statuses else 200, headers=self.headers)
