"""The form that connects an assistant. It only ever sees the masked settings."""

import json
from typing import Any

from django import forms

from evals.admin.forms.schema import Lines, SchemaForm, Section
from evals.models import Target
from evals.queries.spec import MAX_QUERY_CHARS
from evals.targets.config import TargetConfig
from evals.targets.secrets import MASK
from evals.targets.suggestions import SETTINGS
from tenants.structured import parse_json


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
    # Filled again only when the form comes back with a mistake elsewhere, or the key would be lost unnoticed.
    api_key = forms.CharField(
        required=False, widget=forms.PasswordInput({"autocomplete": "new-password"}, render_value=True)
    )
    headers = HeaderLines(code=True)
    body = JsonLines(rows=3, code=True)

    schema = TargetConfig
    layout = (
        Section(
            "Where to ask",
            {
                "name": ("Name", "Nightly runs ask the target named default. Others are for staging runs."),
                "url": ("Address", "The URL of your assistant's API, such as https://assistant.example/v1/query."),
                "api_key": ("API key", "Sent as “Authorization: Bearer …”. Stored encrypted, and never shown again."),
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
            },
        ),
        Section(
            "Streamed replies",
            {
                "stream.delta": ("Text of each event", "Only if the answer arrives in pieces: the path to a piece."),
                "stream.done": ("End marker", "The last event's data or name. Empty if the server just closes."),
            },
            folded=True,
        ),
        Section(
            "More settings",
            {
                "method": ("Method", "With GET, empty the body and put {{query}} in the address."),
                "concurrency": ("Questions at once", "Lower it if a run slows your assistant down."),
                "timeout_s": ("Timeout in seconds", "For one whole reply."),
                "retries": ("Retries", "After a lost connection or a server error."),
                "max_reply_bytes": ("Largest reply in bytes", ""),
            },
            folded=True,
        ),
    )

    def __init__(self, data: Any = None, *, target: Target | None, suggested_name: str = "") -> None:
        stored = target.config if target and not target.is_builtin else {}
        super().__init__(data, stored=stored, initial={"name": suggested_name})
        if target:
            del self.fields["name"]
            if "authorization" in map(str.lower, stored.get("headers", ())):
                self.fields["api_key"].widget.attrs["placeholder"] = "A key is stored. Type here to replace it."

    def values(self) -> dict[str, Any]:
        values = super().values() | {"body": self.cleaned_data["body"]}
        if key := self.cleaned_data["api_key"]:
            others = {name: text for name, text in values.get("headers", {}).items() if name.lower() != "authorization"}
            has_scheme = key.lower().startswith(("bearer ", "basic ", "token "))
            values["headers"] = {"Authorization": key if has_scheme else f"Bearer {key}", **others}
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
