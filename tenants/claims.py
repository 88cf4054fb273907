"""Reads who someone is, and their groups, from an OpenID Connect provider's claims."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from core.errors import Refused
from core.text import storable

LONGEST_NAME = 140


@dataclass(frozen=True)
class Person:
    issuer: str
    subject: str
    # Only for naming a new account. People can often choose it themselves, so it proves nothing.
    name: str
    # None if the provider sent no such claim.
    groups: frozenset[str] | None


def read_person(claims: Mapping[str, Any], groups_claim: str | None) -> Person:
    subject = claims.get("sub")
    if not isinstance(subject, str) or not 0 < len(subject) <= 255 or storable(subject) != subject:
        raise Refused("The provider sent no usable subject (sub). Tell whoever runs this site.")
    groups = read_groups(claims, groups_claim) if groups_claim else frozenset()
    return Person(claims["iss"], subject, _name(claims), groups)


def read_groups(claims: Mapping[str, Any], name: str) -> frozenset[str] | None:
    elsewhere = claims.get("_claim_names")
    if (isinstance(elsewhere, Mapping) and name in elsewhere) or (name == "groups" and claims.get("hasgroups")):
        raise Refused(
            "You are in too many groups for the provider to list, so your roles can't be worked out. "
            "Whoever runs the provider can have it send only this application's groups, or app roles."
        )
    if (found := _find(claims, name)) is None:
        return None
    # Some providers send a list of one as a text.
    groups = [found] if isinstance(found, str) else found
    if not isinstance(groups, list) or not all(type(group) in (str, int) for group in groups):
        raise Refused(f"The provider's claim “{name}” is not a list of names. Check PLANARA_OIDC_GROUPS_CLAIM.")
    # A name that can't be stored can't be a mapped one, and cleaning it might make it so.
    return frozenset(group for group in map(str, groups) if storable(group) == group)


def _find(claims: Any, path: str) -> Any:
    """A key may itself hold dots, as `https://acme.example/groups` does."""
    if not isinstance(claims, Mapping):
        return None
    if path in claims:
        return claims[path]
    below = (_find(claims[key], path[len(key) + 1 :]) for key in claims if path.startswith(f"{key}."))
    return next((found for found in below if found is not None), None)


def _name(claims: Mapping[str, Any]) -> str:
    for key in ("preferred_username", "email", "name", "sub"):
        if isinstance(text := claims.get(key), str):
            # Only what Django allows in a username. With no colon or space, it can't pass for another kind of actor.
            name = re.sub(r"[^\w.@+-]+", "-", unicodedata.normalize("NFKC", text))[:LONGEST_NAME].strip("-")
            if name:
                return name
    return "user"
