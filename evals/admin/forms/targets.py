"""The form that connects an assistant. It only ever sees the masked settings."""

import json
from typing import Any

from django import forms

from evals.admin.forms.schema import Lines, Prose, SchemaForm, Section
from evals.models import Target
from evals.queries.spec import MAX_QUERY_CHARS
from evals.targets.config import TargetConfig
from evals.targets.presets import PRESETS, with_preset
from evals.targets.secrets import MASK
from evals.targets.suggestions import SETTINGS
from tenants.structured import parse_json

# Filled again when the form comes back with a mistake elsewhere, or the secret would be lost unnoticed.
_HIDDEN_TYPING = forms.PasswordInput({"autocomplete": "new-password"}, render_value=True)


class HeaderLines(Lines):
    def write(self, value: Any) -> str:
        return "\n".join(f"{name}: {text}" for name, text in value.items())

    def read(self, text: str) -> dict[str, str]:
        headers: dict[str, str] = {}
        for number, line in enumerate(text.split("\n"), 1):
            name, colon, value = map(str.strip, line.partition(":"))
            if line.strip() and not (name and colon):
                raise ValueError(f"Line {number} must be a name, a colon and a value, such as X-Team: service.")
            if name.lower() in map(str.lower, headers):
                raise ValueError(f"Line {number} repeats an earlier header. Keep one.")
            headers |= {name: value} if name else {}
        return headers


class JsonLines(Lines):
    def write(self, value: Any) -> str:
        return "" if value is None else json.dumps(value, ensure_ascii=False, indent=2)

    def read(self, text: str) -> Any:
        return parse_json(text, filename="This box")


class TargetForm(SchemaForm):
    name = forms.SlugField(max_length=64)
    api_key = forms.CharField(required=False, widget=_HIDDEN_TYPING)
    preset = forms.ChoiceField(choices=[(name, name) for name in PRESETS], widget=forms.HiddenInput)
    ca_certificate = Prose(code=True)
    headers = HeaderLines(code=True)
    body = JsonLines(rows=3, code=True)

    schema = TargetConfig
    layout = (
        Section(
            "Where to ask",
            {
                "name": ("Name", "Nightly runs ask the target named default. Others are for staging runs."),
                "url": ("Address", "The URL of your assistant's API, such as https://assistant.example/v1/query."),
                "api_key": ("API key", "Stored encrypted, and never shown again."),
                "headers": ("Headers", f"One to a line, as “X-Api-Key: abc123”. {MASK} keeps the stored value."),
                "body": ("Request body", "Paste an example from your API's manual, with {{query}} as the question."),
            },
        ),
        Section(
            "Where the reply holds things",
            {
                "answer": ("Answer", "A path such as data.answer. If unsure, leave it: the test suggests one."),
                "confidence": ("Confidence", "The path to a number from 0 to 1, if the reply has one."),
                "sources": ("Sources", "The path to the list of documents that it used, if the reply has one."),
                "error": ("Error", "Where a reply reports a failure though its status is 200, if it does."),
            },
            folded=True,
        ),
        Section(
            "Streamed replies",
            {
                "stream.delta": ("Text of each event", "Only if the answer arrives in pieces: the path to a piece."),
                "stream.done": ("End marker", "The last event's data or name. Empty if the server just closes."),
                "stream.until": ("Or the last event is where", "A test such as event == 'end'."),
                "stream.replace": ("An event replaces the text where", "Write @ if each holds the whole text so far."),
            },
            folded=True,
        ),
        Section(
            "Sessions that the server issues",
            {
                "session.id": ("Session's id", "Its path in the reply. It then fills {{session_id}}."),
                "session.start": ("Request that starts one", "If one is needed: a line “url: …” and a line “body: …”."),
            },
            folded=True,
        ),
        Section(
            "OAuth, in place of an API key",
            {
                "auth.token_url": ("Token address", "Tokens are fetched there with client credentials."),
                "auth.client_id": ("Client id", ""),
                "auth.client_secret": ("Client secret", "Stored encrypted, and never shown again."),
                "auth.scope": ("Scope", ""),
                "auth.audience": ("Audience", ""),
                "auth.credentials_in": ("Send the id and secret in the", ""),
            },
            folded=True,
        ),
        Section(
            "More settings",
            {
                "method": ("Method", "With GET, empty the body and put {{query}} in the address."),
                "concurrency": ("Questions at once", "Lower it if a run slows your assistant down."),
                "requests_per_minute": ("Requests per minute", "Empty means no limit."),
                "timeout_s": ("Timeout in seconds", "For one whole reply."),
                "retries": ("Retries", "After a lost connection or a server error."),
                "max_reply_bytes": ("Largest reply in bytes", ""),
                "ca_certificate": ("Private certificate authority", "Its certificate, from BEGIN to END."),
                "diagnostic": ("Path to the state of a diagnosis", "For diagnostic queries."),
                "tuning_version": ("Path to the tuning's version", "If the assistant says which it used."),
            },
            folded=True,
        ),
    )

    def __init__(self, data: Any = None, *, target: Target | None, suggested_name: str = "", preset: str = "") -> None:
        """`preset` fills a form that has no stored settings."""
        stored = target.config if target and not target.is_builtin else {}
        self.offers_presets = not stored
        self.chosen = PRESETS.get(name := stored.get("preset") or ("" if stored else preset))
        example = self.chosen.example if self.chosen else {}
        shown = stored or with_preset({"preset": name, **example, "url": ""})
        super().__init__(data, stored=shown, usual=with_preset({"preset": name}), initial={"name": suggested_name})
        self._key_header = self.chosen.key_header if self.chosen else "Authorization"
        self.fields["auth.client_secret"].widget = _HIDDEN_TYPING
        if self.chosen:
            self.fields["url"].help_text = f"Such as {example['url']}"
            self.fields["body"].help_text = "Replace any value in capitals with your own."
        if target:
            del self.fields["name"]
            if self._key_header.lower() in map(str.lower, stored.get("headers", ())):
                self.fields["api_key"].widget.attrs["placeholder"] = "A key is stored. Type here to replace it."

    def values(self) -> dict[str, Any]:
        values = super().values() | {"body": self.cleaned_data["body"]}
        if self.chosen:
            values["url"] = self.chosen.complete(values["url"])
        if key := self.cleaned_data["api_key"]:
            header = self._key_header
            others = {name: text for name, text in values.get("headers", {}).items() if name.lower() != header.lower()}
            is_whole = header != "Authorization" or key.lower().startswith(("bearer ", "basic ", "token "))
            values["headers"] = {header: key if is_whole else f"Bearer {key}", **others}
        return values


class ProbeForm(forms.Form):
    query = forms.CharField(
        label="Question",
        required=False,
        max_length=MAX_QUERY_CHARS,
        help_text="Left empty, one of your queries is asked. Nothing is graded or saved.",
    )


class SuggestionForm(forms.Form):
    setting = forms.ChoiceField(choices=[(name, name) for name in SETTINGS])
    path = forms.CharField()
