"""Django's PostgreSQL backend, starting the embedded server when a connection is first needed."""

from typing import Any

import psycopg
from django.conf import settings
from django.db.backends.postgresql import base

from planara_eval.database.server import Server


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        server = Server(settings.PLANARA_HOME)
        if server.is_ours():
            try:
                return super().get_new_connection(conn_params)
            except psycopg.OperationalError:
                pass
        server.start()
        return super().get_new_connection(conn_params)
