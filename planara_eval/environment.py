"""The environment variables that an operator may set. A wrong one is an error that names it."""

import os
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin

from django.core.exceptions import ImproperlyConfigured
from platformdirs import user_data_path
from pydantic import BeforeValidator, Field, PlainValidator, ValidationError, model_validator
from pydantic_settings import BaseSettings

_LOOPBACK = [ip_network("127.0.0.0/8"), ip_network("::1/128")]
_HOST = r"([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?"

# A description ends the error's sentence. The error also quotes the value, unless `repr=False` marks it as secret.
Count = Annotated[int, Field(gt=0, description="a whole number above 0")]
Words = Annotated[list[str], BeforeValidator(lambda text: text.replace(",", " ").split())]
Networks = Annotated[
    list[IPv4Network | IPv6Network],
    PlainValidator(lambda text: [ip_network(word, strict=False) for word in text.replace(",", " ").split()]),
]
_lower_case = BeforeValidator(str.lower)


class Environment(BaseSettings, case_sensitive=True, enable_decoding=False, validate_default=False):
    DATABASE_URL: str = Field("", repr=False)
    DATABASE_DIRECT_URL: str = Field("", repr=False)
    PLANARA_TIMEOUT_FACTOR: float = Field(1, ge=0.1, le=100, description="a number from 0.1 to 100")
    PLANARA_HOME: Path = user_data_path("planara-eval")
    PLANARA_BASE_URL: Annotated[str, _lower_case] = Field(
        "http://localhost:8000",
        pattern=rf"^https?://{_HOST}/*$",
        repr=False,
        description="an address with no path, such as https://evals.example.com",
    )
    PLANARA_ALLOWED_HOSTS: Words = []
    PLANARA_PROXIES: Count = 1
    PLANARA_API_RATE: Count = 12_000
    PLANARA_WEB_WORKERS: Count = 2
    PLANARA_WEB_THREADS: int = Field(16, ge=4, le=1000, description="a whole number from 4 to 1000")
    PLANARA_HUNG_AFTER_S: Count = 30
    PLANARA_MAX_IN_FLIGHT: Count = 256
    PLANARA_READING_MINUTES: int = Field(45, gt=0, le=10_000, description="a whole number from 1 to 10000")
    PLANARA_READING_MEMORY_MB: int = Field(2048, ge=256, le=2**20, description="a whole number from 256 to 1048576")
    PLANARA_RETENTION_DAYS: Count = 0
    PLANARA_TURN_RETENTION_DAYS: int = Field(30, gt=0, le=36_500, description="a whole number from 1 to 36500")
    PLANARA_METRICS_TOKEN: str = Field("", repr=False)
    PLANARA_LOG_FORMAT: Annotated[Literal["plain", "json"], _lower_case] = Field("plain", description="plain or json")
    PLANARA_LOG_LEVEL: Annotated[Literal["warning", "info", "error"], _lower_case] = Field(
        "warning", description="warning, info or error"
    )

    PLANARA_ALLOWED_NETWORKS: Networks = Field(
        default_factory=lambda given: [] if given.get("DATABASE_URL") else _LOOPBACK,
        description="ranges such as 10.0.0.0/8, with commas between them",
    )
    PLANARA_PROXY: str = Field(
        "",
        pattern=rf"^http://([^\s/@]+@)?{_HOST}/?$",
        repr=False,
        description="an address such as http://user:password@proxy.example:3128",
    )
    PLANARA_NO_PROXY: Words = ["localhost", "127.0.0.1", "::1"]
    PLANARA_PROXY_BY_NAME: Words = []
    PLANARA_SMTP_URL: str = Field("", repr=False)
    PLANARA_EMAIL_FROM: str = "Planara Eval <planara-eval@localhost>"

    PLANARA_OIDC_ISSUER: str = Field(
        "",
        pattern=rf"^(https://{_HOST}|http://(localhost|127\.0\.0\.1|\[::1\])(:\d{{1,5}})?)(/[^\s?#]*)?$",
        repr=False,
        description="the provider's issuer, such as https://login.example.com/realms/acme. Only loopback may use http",
    )
    PLANARA_OIDC_CLIENT_ID: str = ""
    PLANARA_OIDC_CLIENT_SECRET: str = Field("", repr=False)
    PLANARA_OIDC_NAME: str = "single sign-on"
    PLANARA_OIDC_SCOPES: Words = []
    PLANARA_OIDC_GROUPS_CLAIM: str = "groups"
    PLANARA_OIDC_SUPERUSER_GROUP: str = ""
    PLANARA_OIDC_SESSION_MINUTES: int = Field(60, ge=5, le=1440, description="a whole number from 5 to 1440")
    PLANARA_PASSWORDS: bool = Field(True, description="on or off")

    PLANARA_CHAT_MODEL: str = ""
    PLANARA_REASONING_TOKENS: Count = 25_000
    PLANARA_EMBEDDING_MODEL: str = ""
    PLANARA_ENTAILMENT_MODEL: str = ""
    PLANARA_TUNING_DIR: str = ""
    OPENAI_BASE_URL: str = Field("", repr=False)
    OPENAI_API_KEY: str = Field("", repr=False)

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, given: dict[str, str]) -> dict[str, Any]:
        """A blank variable counts as unset, except that a blank list is an empty list."""
        return {
            name: text.strip()
            for name, text in given.items()
            if text.strip() or get_origin(cls.model_fields[name].annotation) is list
        }


def read_environment() -> Environment:
    try:
        environment = Environment()
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        field = Environment.model_fields[name]
        given = f", not {os.environ[name].strip()!r}" if field.repr else ""
        raise ImproperlyConfigured(f"{name} must be {field.description}{given}.") from None
    _check_sign_on(environment)
    return environment


def _check_sign_on(environment: Environment) -> None:
    needed = ("PLANARA_OIDC_ISSUER", "PLANARA_OIDC_CLIENT_ID", "PLANARA_OIDC_CLIENT_SECRET")
    missing = [name for name in needed if not getattr(environment, name)]
    if 0 < len(missing) < len(needed):
        raise ImproperlyConfigured(f"Single sign-on also needs {' and '.join(missing)}.")
    if missing and not environment.PLANARA_PASSWORDS:
        raise ImproperlyConfigured(f"With PLANARA_PASSWORDS off, nobody could log in. Set {', '.join(missing)}.")
    if "/.well-known/" in environment.PLANARA_OIDC_ISSUER:
        raise ImproperlyConfigured("PLANARA_OIDC_ISSUER must end before /.well-known/, which is added to it.")
