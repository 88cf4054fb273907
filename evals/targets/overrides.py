"""Overrides: keys of the request that an assistant honours for one call. Only a dry run sends them."""

import json
from copy import deepcopy
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictFloat, StrictInt, StrictStr

from evals.targets.templates import PLACEHOLDER

# The override that takes our own text, so it needs no values to try.
PROMPT_NOTE = "prompt_note"

# With the length in the pattern, it would take 6 MB in every process.
OverrideName = Annotated[str, Field(max_length=64, pattern=r"^[\w.-]+$")]
OverrideValue = StrictBool | StrictInt | StrictFloat | Annotated[StrictStr, Field(max_length=2000)]


class Override(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, serialize_by_alias=True)

    # Its dotted place in the body. A number stands for an item of a list.
    path: str = Field(max_length=200, pattern=r"^[^.\s]+(\.[^.\s]+)*$")
    values: tuple[OverrideValue, ...] = Field((), alias="try", max_length=10)

    def value_in(self, body: Any) -> Any:
        """What the body has at this place, or None. Raises `ValueError` if the body can't have such a place."""
        holder, key = self._place(deepcopy(body))
        return holder[key] if isinstance(holder, list) else holder.get(key)

    def put(self, body: Any, value: OverrideValue, *, append: bool = False) -> None:
        holder, key = self._place(body)
        old = self.value_in(body)
        holder[key] = f"{old}\n\n{value}" if append and old and isinstance(old, str) else value

    def check(self, name: str, body: Any) -> None:
        if name != PROMPT_NOTE and not self.values:
            raise ValueError(f"the override {name} needs `try`, a list of values such as [4, 8]")
        old = self.value_in(body)
        if isinstance(old, dict | list) or PLACEHOLDER.search(json.dumps(old)):
            raise ValueError(
                f"the override {name} would replace `{self.path}`, which the request needs; give it a key of its own"
            )

    def _place(self, body: Any) -> tuple[Any, Any]:
        *parents, last = self.path.split(".")
        for part in parents:
            key = self._key(body, part)
            body = body[key] if isinstance(body, list) else body.setdefault(key, {})
        return body, self._key(body, last)

    def _key(self, holder: Any, part: str) -> Any:
        if isinstance(holder, dict):
            return part
        if isinstance(holder, list) and part.isdecimal() and int(part) < len(holder):
            return int(part)
        raise ValueError(f"the body has no place `{self.path}` for an override; write keys of the body, joined by dots")
