"""The child process that runs gunicorn, on a socket that its parent has opened."""

import gc
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.conf import settings
from django.db import connections
from django.urls import get_resolver
from django.utils.module_loading import import_string
from gunicorn.app.base import BaseApplication
from gunicorn.http.body import ChunkedReader
from gunicorn.util import close_graceful
from gunicorn.workers.gthread import ThreadWorker

from planara_eval.serving.supervisor import GRACE_S, stop_with_parent

DRAIN_S = 0.1
LINGER_S = 10.0


class Worker(ThreadWorker):
    def get_thread_pool(self) -> ThreadPoolExecutor:
        """A thread for each request, so that none waits behind slow ones. `tenants.admission` bounds each tenant's."""
        return ThreadPoolExecutor(self.worker_connections)

    def handle_request(self, req: Any, conn: Any) -> bool:
        """After refusing a slow upload, gunicorn's own would spend a thread and then its main loop on the rest."""
        keep_alive = bool(super().handle_request(req, conn))
        reader = req.body.reader
        has_unread = reader.parser is not None if isinstance(reader, ChunkedReader) else getattr(reader, "length", 0)
        if not has_unread or conn.parser.finish_body(deadline=time.monotonic() + DRAIN_S):
            return keep_alive
        # Closing with data unread would reset the connection, and the client might never see the refusal.
        threading.Thread(target=close_graceful, args=(conn.sock.dup(), LINGER_S, 2**30), daemon=True).start()
        conn.sock.close()
        return False


class Web(BaseApplication):
    def load_config(self) -> None:
        options = {
            "bind": f"fd://{sys.argv[2]}",
            "workers": settings.PLANARA_WEB_WORKERS,
            # Threads, since a page may wait minutes for an assistant.
            "worker_class": Worker,
            "threads": settings.PLANARA_WEB_THREADS,
            # The most that gunicorn allows. A symptom and its telemetry come in the address.
            "limit_request_line": 8190,
            "preload_app": True,
            "graceful_timeout": int(GRACE_S) - 5,
            "logconfig_dict": settings.LOGGING,
            "control_socket_disable": True,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        application = import_string("planara_eval.wsgi.application")
        # Load the pages once, before the workers are forked, and hand them no connection.
        get_resolver().url_patterns  # noqa: B018
        connections.close_all()
        settings.DATABASES["default"]["ENGINE"] = "planara_eval.serving.pooled"
        # Or each full collection would walk all the loaded code, and copy its memory into every worker.
        gc.freeze()
        return application


if __name__ == "__main__":
    stop_with_parent()
    Web().run()
