"""Lays a user's settings over a product's preset. That is done once, on saving, so a stored target is whole."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel


class Preset(BaseModel, extra="forbid", frozen=True):
    label: str
    settings: dict[str, Any]
    example: dict[str, Any]
    path: str = ""
    key_header: str = "Authorization"

    def complete(self, url: str) -> str:
        """Products show their base address, and that is what people paste. A lone `/` means the root."""
        base = re.fullmatch(r"(https?://[^/?#]+)((?:/[\w-]+)+/?)?", url.strip())
        return base[1] + self.path if base and self.path.startswith(f"{(base[2] or '').rstrip('/')}/") else url


PRESETS = {
    name: Preset(**preset) for name, preset in yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes()).items()
}


def preset_name(typed: str) -> str:
    """The name, however it is spelled: `Open WebUI` is `open-webui`."""
    for name in PRESETS:
        if name.replace("-", "") == re.sub(r"[-_ ]", "", typed.lower()):
            return name
    raise ValueError(f"must be one of {', '.join(PRESETS)}")


def with_preset(settings: Mapping[str, Any]) -> Mapping[str, Any]:
    """Mappings are merged, key by key. In the body, null takes a key out."""
    try:
        preset = PRESETS[preset_name(str(settings.get("preset")))]
    except ValueError:
        # A wrong name is reported with the other mistakes, when the settings are checked.
        return settings
    merged = _merged(preset.settings, settings)
    return merged | {"url": preset.complete(merged["url"])} if isinstance(merged.get("url"), str) else merged


def _merged(defaults: Any, given: Any, in_body: bool = False) -> Any:
    if not (isinstance(defaults, Mapping) and isinstance(given, Mapping)):
        return given
    changed = {key: _merged(defaults.get(key), value, in_body or key == "body") for key, value in given.items()}
    merged = {**defaults, **changed}
    return {key: value for key, value in merged.items() if not (in_body and value is None and key in defaults)}
