"""Reads settings from environment variables, with an error that names the variable."""

import ipaddress
import os
import re
from urllib.parse import SplitResult, urlsplit

from django.core.exceptions import ImproperlyConfigured


def words(name: str, default: str = "") -> list[str]:
    return os.environ.get(name, default).replace(",", " ").split()


def positive_number(name: str, default: int) -> int:
    if not (value := os.environ.get(name, "").strip()):
        return default
    if not value.isdecimal() or int(value) < 1:
        raise ImproperlyConfigured(f"{name} must be a whole number above 0, not {value!r}.")
    return int(value)


def choice(name: str, default: str, *others: str) -> str:
    value = os.environ.get(name, "").strip().lower() or default
    if value not in (default, *others):
        raise ImproperlyConfigured(f"{name} must be one of {', '.join([default, *others])}, not {value!r}.")
    return value


def networks(name: str, default: str) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    try:
        return [ipaddress.ip_network(word, strict=False) for word in words(name, default)]
    except ValueError as error:
        raise ImproperlyConfigured(f"{name} takes ranges such as 10.0.0.0/8, apart by commas: {error}") from error


def proxy(name: str) -> str:
    value = os.environ.get(name, "").strip()
    if value and not re.fullmatch(r"http://([^\s/@]+@)?([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?/?", value):
        raise ImproperlyConfigured(f"{name} takes an address such as http://user:password@proxy.example:3128.")
    return value


def origin(name: str, default: str) -> SplitResult:
    value = (os.environ.get(name, "").strip() or default).rstrip("/").lower()
    if not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?", value):
        raise ImproperlyConfigured(f"{name} takes an address with no path, such as https://evals.example.com.")
    return urlsplit(value)
