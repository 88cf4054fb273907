"""Django's settings. What an operator may change comes from the environment: see docs/installation.md."""

import os
from typing import Any

import dj_database_url
from django.core.exceptions import ImproperlyConfigured

from planara_eval import environment
from planara_eval.database import server
from planara_eval.home import find_home, load_keys

PLANARA_HOME = find_home()
PLANARA_EMBEDDED = not os.environ.get("DATABASE_URL")
PLANARA_ALLOWED_NETWORKS = environment.networks(
    "PLANARA_ALLOWED_NETWORKS", default="127.0.0.0/8,::1/128" if PLANARA_EMBEDDED else ""
)
PLANARA_MAX_IN_FLIGHT = environment.positive_number("PLANARA_MAX_IN_FLIGHT", 256)

PLANARA_CHAT_MODEL = os.environ.get("PLANARA_CHAT_MODEL", "").strip()
OPENAI_BASE_URL = os.environ.get("OPENAI_BASE_URL", "").strip()
OPENAI_API_KEY = os.environ.get("OPENAI_API_KEY", "").strip()

_keys = load_keys(PLANARA_HOME)
SECRET_KEY = _keys.secret_key
PLANARA_ENCRYPTION_KEYS = _keys.encryption_keys

DATABASES: dict[str, Any] = {}
if PLANARA_EMBEDDED:
    DATABASES["default"] = {
        "ENGINE": "planara_eval.database",
        "HOST": str(server.Server(PLANARA_HOME).socket_folder),
        "PORT": 5432,
        "NAME": server.NAME,
        "USER": server.USER,
    }
elif os.environ["DATABASE_URL"].startswith(("postgres://", "postgresql://")):
    try:
        DATABASES["default"] = dj_database_url.config()
    except ValueError:
        raise ImproperlyConfigured("DATABASE_URL can't be read. Percent-encode any signs in its password.") from None
else:
    raise ImproperlyConfigured("DATABASE_URL must start with postgresql://. Unset it to use the embedded database.")
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "planara_eval",
    "evals",
    "integrations",
    "tenants",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.postgres",
    "django_q",
]

# Each finds its own due rows. The tick enqueues them all, every minute: see docs/architecture.md.
PLANARA_JOBS: list[str] = []
Q_CLUSTER = {
    "name": "planara",
    "orm": "default",
    # A job has one worker at most, so one is always free.
    "workers": len(PLANARA_JOBS) + 1,
    "queue_limit": 1,
    # Only a last resort: jobs work in slices, and their rows have leases of their own.
    "timeout": 3600,
    "retry": 3700,
    "ack_failures": True,
    "save_limit": -1,
    "catch_up": False,
    "max_rss": 500_000,
}

TIME_ZONE = "UTC"
USE_TZ = True
USE_I18N = False

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
}
