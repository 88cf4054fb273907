import email.policy
import socketserver
import threading

import pytest
from standardwebhooks import Webhook

from integrations.channels.base import Event
from integrations.channels.deliveries import publish, send_due, send_test
from integrations.channels.store import ChannelSettings, save_channel
from integrations.models import Channel, Delivery
from tests.support.receiver import SECRET

MARKUP = "<!channel> <b>Öl</b> & <https://x.example|this>"


def tell(namespace, **fields):
    texts = {"title": MARKUP, "text": MARKUP, "lines": [MARKUP], "link": "https://planara.example/a/1"}
    publish(namespace=namespace, event=Event(name="broke", subject="alert:1", severity="critical", **texts | fields))
    send_due()


def test_slack_gets_users_text_only_as_plain_text(namespace, receiver):
    receiver.channel(namespace, "slack")
    tell(namespace)
    message = receiver.got[0].json
    assert [(block["text"]["type"], block["text"]["text"]) for block in message["blocks"]] == [
        ("plain_text", MARKUP),
        ("plain_text", MARKUP),
        ("plain_text", f"• {MARKUP}"),
        ("mrkdwn", "<https://planara.example/a/1|Open in Planara Eval>"),
    ]
    assert message["text"].startswith("&lt;!channel&gt;") and "<" not in message["text"]


def test_long_texts_are_cut_to_each_services_limits(namespace, receiver):
    receiver.channel(namespace, "slack", url=f"{receiver.url}/slack")
    receiver.channel(namespace, "pagerduty")
    tell(namespace, title="ö" * 2000, text="ö" * 5000, lines=["ö" * 2000] * 2)
    got = {one.path: one.json for one in receiver.got}
    assert [len(block["text"]["text"]) for block in got["/slack"]["blocks"][:3]] == [150, 3000, 3000]
    assert len(got["/"]["payload"]["summary"].encode()) == 1024


def test_pagerduty_resolves_the_incident_that_it_triggered(namespace, receiver):
    receiver.channel(namespace, "pagerduty")
    tell(namespace)
    tell(namespace, resolves=True)
    trigger, resolve = (one.json for one in receiver.got)
    assert trigger["event_action"] == "trigger"
    assert (trigger["payload"]["severity"], trigger["payload"]["source"]) == ("critical", "acme")
    assert trigger["links"][0]["href"] == "https://planara.example/a/1"
    assert resolve == {"routing_key": "R0UT1NG", "event_action": "resolve", "dedup_key": trigger["dedup_key"]}


def test_a_webhook_passes_the_reference_verifier(namespace, receiver):
    receiver.channel(namespace)
    tell(namespace, properties={"count": 2})
    body = Webhook(SECRET).verify(receiver.got[0].body, receiver.got[0].headers)
    assert (body["type"], body["data"]["message"], body["data"]["count"]) == ("broke", MARKUP, 2)


@pytest.mark.parametrize("secret", ["whsec_...", "topsecret", "geheimnis-ä"])
def test_a_secret_that_is_not_base64_is_itself_the_key(namespace, receiver, secret):
    receiver.channel(namespace, secret=secret)
    tell(namespace)
    assert Webhook(secret.encode()).verify(receiver.got[0].body, receiver.got[0].headers)["type"] == "broke"


def test_posthog_gets_an_anonymous_event_under_the_deliverys_id(namespace, receiver):
    receiver.channel(namespace, "posthog")
    tell(namespace)
    [got] = receiver.got
    assert got.path == "/i/v0/e/"
    assert (got.json["api_key"], got.json["event"], got.json["distinct_id"]) == ("phc_key", "broke", "acme")
    assert got.json["uuid"] == str(Delivery.objects.get().message_id)
    assert got.json["properties"]["$process_person_profile"] is False


class Smtp(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            verb = line[:4].upper()
            if verb == b"DATA":
                self.wfile.write(b"354 go on\r\n")
                raw = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.mails.append(email.message_from_bytes(raw, policy=email.policy.default))
            self.wfile.write(b"%d said\r\n" % {b"RCPT": self.server.verdict, b"QUIT": 221}.get(verb, 250))


@pytest.fixture
def mailbox(namespace, settings):
    with socketserver.TCPServer(("127.0.0.1", 0), Smtp) as server:
        server.mails, server.verdict = [], 250
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        settings.PLANARA_SMTP_URL = f"smtp://127.0.0.1:{server.server_address[1]}"
        typed = ChannelSettings(kind="Email", to="a@acme.example; b@acme.example")
        save_channel(channel=Channel(namespace=namespace), settings=typed, actor="test")
        yield server
        server.shutdown()


def test_mail_is_plain_text_with_no_header_from_users(namespace, mailbox):
    tell(namespace, title="Öl\r\nBcc: c@acme.example")
    [mail] = mailbox.mails
    assert (mail["To"], mail["Subject"]) == ("a@acme.example, b@acme.example", "Öl Bcc: c@acme.example")
    assert mail.get_content_type() == "text/plain" and MARKUP in mail.get_content()


@pytest.mark.parametrize(("verdict", "status"), [(451, "retrying"), (550, "failed")])
def test_mail_is_retried_only_after_a_passing_refusal(namespace, mailbox, verdict, status):
    mailbox.verdict = verdict
    tell(namespace)
    assert Delivery.objects.get().status == status


def test_mail_says_how_to_set_a_server(mailbox, settings):
    settings.PLANARA_SMTP_URL = ""
    assert "Set PLANARA_SMTP_URL" in send_test(channel=Channel.objects.get()).error
