"""Email, through the operator's mail server. A namespace chooses only who gets it."""

import asyncio
import re
import smtplib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.mail import EmailMessage
from django.core.mail.backends.smtp import EmailBackend
from django.core.validators import validate_email
from pydantic import Field, field_validator
from yarl import URL

from core.text import one_line
from integrations.channels.base import TIMEOUT_S, Message, Transport
from integrations.http import Client, TransportError

NO_SERVER = "No mail server is set. Set PLANARA_SMTP_URL, such as smtp://user:password@mail.example:587, and restart."


class Email(Transport):
    label = "Email"

    to: list[str] = Field(
        min_length=1, max_length=20, title="Recipients", description="Addresses, with commas between them."
    )

    @field_validator("to", mode="before")
    @classmethod
    def _as_typed(cls, to: Any) -> Any:
        return re.findall(r"[^\s,;]+", to) if isinstance(to, str) else to

    @field_validator("to")
    @classmethod
    def _addresses(cls, to: list[str]) -> list[str]:
        for address in to:
            try:
                validate_email(address)
            except ValidationError:
                raise ValueError(f"{one_line(address, 80)} is not an email address") from None
        return to

    @property
    def destination(self) -> str:
        return ", ".join(self.to)

    @classmethod
    def setup_warning(cls) -> str:
        return "" if settings.PLANARA_SMTP_URL else NO_SERVER

    async def send(self, message: Message, client: Client) -> None:
        event = message.event
        parts = (event.text, "\n".join(f"- {line}" for line in event.lines), event.link)
        mail = EmailMessage(
            subject=one_line(event.title),
            body="\n\n".join(filter(None, parts)) + "\n",
            from_email=settings.PLANARA_EMAIL_FROM,
            to=self.to,
            headers={"Message-ID": f"<{message.id}@planara-eval>", "Auto-Submitted": "auto-generated"},
            connection=_server(),
        )
        # Use a new thread. In the event loop's small pool, a hung mail server would delay other channels' DNS look-ups.
        thread = ThreadPoolExecutor(1)
        try:
            await asyncio.get_running_loop().run_in_executor(thread, mail.send)
        except smtplib.SMTPRecipientsRefused as error:
            permanent = all(code >= 500 for code, _ in error.recipients.values())
            raise TransportError("The mail server refused every recipient.", permanent=permanent) from None
        except smtplib.SMTPResponseException as error:
            refusal = f"The mail server answered {error.smtp_code}. Check PLANARA_SMTP_URL and PLANARA_EMAIL_FROM."
            raise TransportError(refusal, permanent=error.smtp_code >= 500) from None
        except OSError as error:
            trouble = f"The mail server could not be used ({type(error).__name__}). Check PLANARA_SMTP_URL."
            raise TransportError(trouble, permanent=False) from None
        finally:
            thread.shutdown(wait=False)


def _server() -> EmailBackend:
    try:
        url = URL(settings.PLANARA_SMTP_URL)
    except ValueError:
        url = URL()
    if url.scheme not in ("smtp", "smtps") or not url.host:
        raise TransportError(NO_SERVER, permanent=True)
    is_tls = url.scheme == "smtps"
    return EmailBackend(
        host=url.host,
        port=url.explicit_port or (465 if is_tls else 587 if url.user else 25),
        username=url.user or "",
        password=url.password or "",
        use_ssl=is_tls,
        # A password never travels in the clear.
        use_tls=not is_tls and bool(url.user or url.explicit_port == 587),
        timeout=int(TIMEOUT_S),
    )
