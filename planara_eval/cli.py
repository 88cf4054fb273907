"""The `planara-eval` command: Django's command line, on a database that is ready for use."""

import atexit
import gc
import io
import os
import sys
from importlib.metadata import version

from planara_eval.package_names import prefer_own_packages

prefer_own_packages()

NO_SCHEMA_NEEDED = {"check", "collectstatic", "database", "makemigrations", "migrate", "showmigrations", "sqlmigrate"}
NO_TIMEOUTS = {"database", "migrate"}
BUILT_IN = {"help", "version", "--help", "-h", "--version"}


def main() -> None:
    # Nearly all that start-up makes is kept, and collecting among it takes a tenth of the time.
    gc.disable()
    # Imported here, after `prefer_own_packages`.
    import django
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line, get_commands, load_command_class

    from core import timeouts
    from core.database import UNREACHABLE
    from core.errors import Refused
    from planara_eval.database.schema import prepare_schema
    from planara_eval.database.server import NO_ROOM

    # Skip the collection at exit too.
    atexit.register(gc.freeze)
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "planara_eval.settings")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A character that the terminal lacks must not stop the report.
        sys.stdout.reconfigure(errors="backslashreplace")
    command = sys.argv[1] if len(sys.argv) > 1 else "help"
    try:
        if command in ("version", "--version"):
            print(version("planara-eval"))
            return
        if command == "compare_runs":
            from evidence import gate as offline

            _collect_again()
            sys.exit(offline.main(sys.argv[2:]))
        django.setup()
        if command not in BUILT_IN and command not in get_commands():
            print(f"There is no command {command!r}. `planara-eval help` lists them.", file=sys.stderr)
            sys.exit(2)
        if command not in BUILT_IN:
            load_command_class(get_commands()[command], command)
        _collect_again()
        if command not in NO_SCHEMA_NEEDED and not BUILT_IN.intersection(sys.argv[1:] or [command]):
            prepare_schema()
        with timeouts.limited(timeouts.UNLIMITED if command in NO_TIMEOUTS else timeouts.COMMAND):
            execute_from_command_line(sys.argv)
    except (Refused, ImproperlyConfigured) as error:
        sys.exit(str(error))
    except UNREACHABLE as error:
        sys.exit(timeouts.explain_outage(error, to_operator=True))
    except OSError as error:
        if not (NO_ROOM.search(str(error)) or "No usable temporary directory" in str(error)):
            raise
        sys.exit(f"A disk is full: {error}. Make room there, or in TMPDIR if no file is named, then try again.")


def _collect_again() -> None:
    gc.freeze()
    # At Python's default of 700, collecting takes a good part of a large run.
    gc.set_threshold(20_000)
    gc.enable()
