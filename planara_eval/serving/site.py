"""Serves the site with its workers, or runs the workers alone."""

import errno
import os
import socket
from collections.abc import Callable

from django.conf import settings
from django.db import connections

from core.errors import Refused
from core.links import admin_link
from planara_eval.serving.supervisor import ChildProcess, supervise
from tenants.accounts import first_admin_link


def serve(*, host: str, port: int, say: Callable[[str], None], workers: bool = True) -> None:
    """Until SIGTERM or SIGINT. Port 0 takes a free one."""
    with _listen(host, port) as listener:
        name = {"0.0.0.0": "localhost", "::": "localhost"}.get(host, f"[{host}]" if ":" in host else host)
        address = f"http://{name}:{listener.getsockname()[1]}"
        if not os.environ.get("PLANARA_BASE_URL"):
            settings.PLANARA_BASE_URL = os.environ["PLANARA_BASE_URL"] = address
        say(f"Planara Eval is at {admin_link('index', base_url=address)} (Ctrl-C stops it).")
        if link := first_admin_link():
            say(f"Create the first admin here. The link works once: {link}")
        connections.close_all()
        web = ChildProcess("web server", "planara_eval.serving.web", files=[listener.fileno()])
        supervise([web, _cluster()] if workers else [web])


def run_workers() -> None:
    """Until SIGTERM or SIGINT."""
    connections.close_all()
    supervise([_cluster()])


def _cluster() -> ChildProcess:
    return ChildProcess("cluster of workers", "planara_eval.serving.cluster", silence_s=settings.PLANARA_HUNG_AFTER_S)


def _listen(host: str, port: int) -> socket.socket:
    """The socket stays open here, so that requests wait while the web server starts or restarts."""
    if not 0 <= port <= 65535:
        raise Refused(f"There is no port {port}. Choose one from 1 to 65535.")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Refused(f"Port {port} is in use. Stop what is using it, or choose another with --port.") from None
        raise Refused(f"Can't listen on {host}, port {port}: {error.strerror}. Check --host and --port.") from None
