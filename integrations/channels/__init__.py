"""Alert channels. To add a kind, write a `Transport` in a module of its own and list it here."""

from integrations.channels import mail, pagerduty, posthog, slack, webhook
from integrations.channels.base import Transport

# A key is stored with each channel, so it never changes. It has at most 20 characters.
KINDS: dict[str, type[Transport]] = {
    "slack": slack.Slack,
    "pagerduty": pagerduty.PagerDuty,
    "email": mail.Email,
    "webhook": webhook.Webhook,
    "posthog": posthog.PostHog,
}
