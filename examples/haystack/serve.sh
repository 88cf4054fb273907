#!/bin/sh
# Serves the assistant at http://127.0.0.1:1416, or on PORT. The first start installs it into VENV and fetches the manual.
set -eu
cd "$(dirname "$0")"
venv=${VENV:-.venv}

if ! cmp -s requirements.txt "$venv/installed.txt"; then
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --requirement requirements.txt
    cp requirements.txt "$venv/installed.txt"
fi
[ -d manual ] || "$venv/bin/python" fetch_manual.py manual

# Hayhooks has no login and can deploy code, so it listens only on loopback and lets no web page call it.
export HAYHOOKS_CORS_ALLOW_ORIGINS='[]' HAYSTACK_TELEMETRY_ENABLED=false
set -- run --host 127.0.0.1 --port "${PORT:-1416}" --pipelines-dir pipelines
[ -n "${OTEL_EXPORTER_OTLP_ENDPOINT:-}" ] || exec "$venv/bin/hayhooks" "$@"

if ! cmp -s requirements-tracing.txt "$venv/installed-tracing.txt"; then
    "$venv/bin/pip" install --quiet --requirement requirements-tracing.txt
    cp requirements-tracing.txt "$venv/installed-tracing.txt"
fi
exec "$venv/bin/python" traced.py "$@"
