"""Django's settings. What an operator may change comes from the environment: see docs/reference/environment.md."""

from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
from django.core.exceptions import ImproperlyConfigured

from planara_eval.database import server
from planara_eval.environment import read_environment
from planara_eval.key_file import load_keys
from planara_eval.logs import logging_settings

_env = read_environment()
PLANARA_HOME = _env.PLANARA_HOME.expanduser().resolve()
PLANARA_EMBEDDED = not _env.DATABASE_URL
PLANARA_ALLOWED_NETWORKS = _env.PLANARA_ALLOWED_NETWORKS
PLANARA_PROXY = _env.PLANARA_PROXY
PLANARA_NO_PROXY = _env.PLANARA_NO_PROXY
PLANARA_PROXY_BY_NAME = _env.PLANARA_PROXY_BY_NAME
PLANARA_MAX_IN_FLIGHT = _env.PLANARA_MAX_IN_FLIGHT

PLANARA_CHAT_MODEL = _env.PLANARA_CHAT_MODEL
PLANARA_REASONING_TOKENS = _env.PLANARA_REASONING_TOKENS
PLANARA_EMBEDDING_MODEL = _env.PLANARA_EMBEDDING_MODEL
PLANARA_ENTAILMENT_MODEL = _env.PLANARA_ENTAILMENT_MODEL
PLANARA_MODEL_CACHE = server.cache_folder() / "models"
PLANARA_TUNING_DIR = _env.PLANARA_TUNING_DIR
OPENAI_BASE_URL = _env.OPENAI_BASE_URL
OPENAI_API_KEY = _env.OPENAI_API_KEY
PLANARA_SMTP_URL = _env.PLANARA_SMTP_URL
PLANARA_EMAIL_FROM = _env.PLANARA_EMAIL_FROM

_keys = load_keys(PLANARA_HOME)
SECRET_KEY = _keys.secret_key
PLANARA_ENCRYPTION_KEYS = _keys.encryption_keys


def _database(name: str, url: str) -> dict[str, Any]:
    if not url.startswith(("postgres://", "postgresql://")):
        hint = " Unset it to use the embedded database." if name == "DATABASE_URL" else ""
        raise ImproperlyConfigured(f"{name} must start with postgresql://.{hint}")
    try:
        found = dict(dj_database_url.parse(url))
    except ValueError:
        raise ImproperlyConfigured(f"{name} can't be read. Percent-encode any signs in its password.") from None
    return found | {"OPTIONS": {"connect_timeout": 10, **found.get("OPTIONS", {})}}  # type: ignore[dict-item]


_embedded = {
    "HOST": str(server.Server(PLANARA_HOME).socket_folder),
    "PORT": 5432,
    "NAME": server.NAME,
    "USER": server.USER,
}
DATABASES: dict[str, Any] = {
    "default": {
        **(_embedded if PLANARA_EMBEDDED else _database("DATABASE_URL", _env.DATABASE_URL)),
        "ENGINE": "planara_eval.database",
        # Behind PgBouncer, a cursor's next fetch may reach another connection. See `core.database.in_pages`.
        "DISABLE_SERVER_SIDE_CURSORS": True,
    }
}
# The same database with no pooler between, for backups and restores.
PLANARA_DIRECT_DATABASE = _env.DATABASE_DIRECT_URL and _database("DATABASE_DIRECT_URL", _env.DATABASE_DIRECT_URL)
PLANARA_TIMEOUT_FACTOR = _env.PLANARA_TIMEOUT_FACTOR
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "planara_eval.apps.SiteConfig",
    "diagnosis",
    "sampling",
    "evals",
    "evidence",
    "knowledge",
    "integrations",
    "jobs",
    "tenants",
    "unfold.apps.BasicAppConfig",
    "unfold.contrib.filters",
    "planara_eval.apps.AdminConfig",
    "axes",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "django_q",
]

# django-q2 stores a task's function by name.
PLANARA_PERFORM = "planara_eval.jobs.perform"
PLANARA_RETENTION_DAYS = _env.PLANARA_RETENTION_DAYS
PLANARA_TURN_RETENTION_DAYS = _env.PLANARA_TURN_RETENTION_DAYS
PLANARA_METRICS_TOKEN = _env.PLANARA_METRICS_TOKEN
PLANARA_HUNG_AFTER_S = _env.PLANARA_HUNG_AFTER_S
PLANARA_READING_MINUTES = _env.PLANARA_READING_MINUTES
PLANARA_READING_MEMORY_MB = _env.PLANARA_READING_MEMORY_MB
PLANARA_WEB_WORKERS = _env.PLANARA_WEB_WORKERS
PLANARA_WEB_THREADS = _env.PLANARA_WEB_THREADS
Q_CLUSTER = {
    "name": "planara",
    "orm": "default",
    "broker_class": "planara_eval.serving.broker.PulsingBroker",
    # A daemon may have no children, and some jobs start processes.
    "daemonize_workers": False,
    "queue_limit": 1,
    # Only a last resort: jobs work in slices, and their rows have leases of their own.
    "timeout": 3600,
    "retry": 3700,
    "ack_failures": True,
    "save_limit": -1,
    "catch_up": False,
    # Restart a worker that grows past this many kB. Otherwise each worker would keep the embedding model loaded.
    "max_rss": 200_000,
}

_address = urlsplit(_env.PLANARA_BASE_URL.rstrip("/"))
PLANARA_BASE_URL = _address.geturl()
PLANARA_API_RATE = _env.PLANARA_API_RATE
PLANARA_PROXIES = _env.PLANARA_PROXIES if _address.scheme == "https" else 0
ALLOWED_HOSTS = [_address.netloc.removesuffix(f":{_address.port}"), "localhost", "127.0.0.1", "[::1]"]
ALLOWED_HOSTS += _env.PLANARA_ALLOWED_HOSTS
CSRF_TRUSTED_ORIGINS = [PLANARA_BASE_URL]
if PLANARA_PROXIES:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_HSTS_SECONDS, SECURE_HSTS_INCLUDE_SUBDOMAINS = 30 * 24 * 3600, True
    # HSTS preloading covers a whole domain, so it is left to the domain's owner.
    SILENCED_SYSTEM_CHECKS = ["security.W021"]

ROOT_URLCONF = "planara_eval.urls"
WSGI_APPLICATION = "planara_eval.wsgi.application"
MIDDLEWARE = [
    "planara_eval.operations.monitoring.answer_probes",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "knowledge.admin.uploads.refuse_large_forms",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "tenants.middleware.enter_namespace",
    "tenants.submissions.submit_once",
    "axes.middleware.AxesMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [Path(__file__).parents[1] / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["tenants.middleware"],
            "libraries": {"navigation": "planara_eval.navigation", "passages": "planara_eval.passages"},
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]
# The default renderer would not find widget templates in the top-level templates/ folder.
FORM_RENDERER = "django.forms.renderers.TemplatesSetting"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True
WHITENOISE_MAX_AGE = 600
DATA_UPLOAD_MAX_NUMBER_FIELDS = 5000

LOGIN_URL = "admin:login"
LOGIN_REDIRECT_URL = "admin:index"
LOGOUT_REDIRECT_URL = "admin:login"
PLANARA_OIDC_ISSUER = _env.PLANARA_OIDC_ISSUER
PLANARA_OIDC_CLIENT_ID = _env.PLANARA_OIDC_CLIENT_ID
PLANARA_OIDC_CLIENT_SECRET = _env.PLANARA_OIDC_CLIENT_SECRET
PLANARA_OIDC_NAME = _env.PLANARA_OIDC_NAME
PLANARA_OIDC_SCOPES = _env.PLANARA_OIDC_SCOPES
PLANARA_OIDC_GROUPS_CLAIM = _env.PLANARA_OIDC_GROUPS_CLAIM
PLANARA_OIDC_SUPERUSER_GROUP = _env.PLANARA_OIDC_SUPERUSER_GROUP
PLANARA_OIDC_SESSION_MINUTES = _env.PLANARA_OIDC_SESSION_MINUTES
PLANARA_PASSWORDS = _env.PLANARA_PASSWORDS
# A session ends when the backend that began it is taken out.
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    *(["django.contrib.auth.backends.ModelBackend"] if PLANARA_PASSWORDS else []),
    "tenants.backends.PasswordlessBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
AXES_ENABLE_ADMIN = False
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
# Locked by name and address together. Otherwise a stranger could lock out a user, or one user a whole office.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_CLIENT_IP_CALLABLE = "tenants.middleware.client_address"
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_DISABLE_ACCESS_LOG = True
AXES_LOCKOUT_TEMPLATE = "tenants/locked_out.html"

UNFOLD = {
    "SITE_TITLE": "Planara Eval",
    "SITE_HEADER": "Planara Eval",
    "SITE_SYMBOL": "fact_check",
    "SITE_URL": None,
    "SITE_FAVICONS": [{"rel": "icon", "type": "image/svg+xml", "href": f"{STATIC_URL}planara/icon.svg"}],
    "SHOW_HISTORY": False,
    "STYLES": [
        f"{STATIC_URL}{sheet}.css" for sheet in ("planara/site", "planara/records", "evals/forms", "evals/conversation")
    ],
    "SCRIPTS": [f"{STATIC_URL}planara/site.js"],
    "DASHBOARD_CALLBACK": "planara_eval.dashboard.page.context",
    "SIDEBAR": {"navigation": "planara_eval.navigation.sidebar"},
    "LOGIN": {"form": "tenants.admin.site.LoginForm"},
    "COLORS": {
        "primary": {
            "50": "#f0f9ff", "100": "#e0f2fe", "200": "#bae6fd", "300": "#7dd3fc", "400": "#38bdf8", "500": "#0ea5e9",
            "600": "#026fab", "700": "#0369a1", "800": "#075985", "900": "#0c4a6e", "950": "#082f49",
        },
    },
}  # fmt: skip

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Planara Eval",
    "DESCRIPTION": "Send `Authorization: Bearer KEY`. The key names the namespace.",
    "VERSION": "1",
    # The shapes are pydantic's, which writes this version's JSON Schema.
    "OAS_VERSION": "3.1.0",
    # The default hook is left out. It merges enums by field name, and many schemas have their own `state`.
    "POSTPROCESSING_HOOKS": ["tenants.api.add_shared_errors"],
    "SERVE_INCLUDE_SCHEMA": False,
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": f"{STATIC_URL}planara/icon.svg",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
}

TIME_ZONE = "UTC"
USE_TZ = True
USE_I18N = False
FORMAT_MODULE_PATH = "planara_eval.formats"

LOGGING = logging_settings(form=_env.PLANARA_LOG_FORMAT, level=_env.PLANARA_LOG_LEVEL)
