"""The embedded PostgreSQL: installs it from conda-forge into a cache, and starts and stops it.

It listens on a private Unix socket and on no TCP port.
"""

import asyncio
import hashlib
import os
import pwd
import re
import shutil
import stat
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psycopg
from filelock import FileLock, Timeout
from platformdirs import site_cache_path, user_cache_path

from core.errors import Refused

# A data folder opens only with the major version that made it.
MAJOR_VERSION = 18

USER = "planara"
NAME = "postgres"
START_TIMEOUT_S = 60
FULL_DISK_TIMEOUT_S = 2
# To recover from a crash, the server may need a new file of 16 MB for its write-ahead log.
ROOM_BYTES = 20 * 2**20
NO_ROOM = re.compile("No space left on device|Disk quota exceeded")


class NoRoom(Refused):
    def __init__(self, cause: str) -> None:
        super().__init__(f"The embedded database can't start, because its disk is full ({cause}). Make room.")
        self.cause = cause


@dataclass(frozen=True)
class Server:
    home: Path

    @property
    def folder(self) -> Path:
        return self.home / "database"

    @property
    def socket_folder(self) -> Path:
        # A socket's path is limited to about 100 bytes, so it can't be in the home. TMPDIR is not used, since cron and
        # a shell may set it differently.
        name = hashlib.sha256(os.fsencode(self.home)).hexdigest()[:16]
        return Path("/tmp") / f"planara-eval-{os.geteuid()}-{name}"

    def start(self) -> None:
        """Return once the server takes connections. Any number of processes may call this at once."""
        began, deadline = time.monotonic(), None
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            logged = self._log.stat().st_size if self._log.exists() else 0
            # Retry: a server that is stopping or recovering, or a killed server's children, can block a start briefly.
            while True:
                with suppress(Timeout), FileLock(self.home / "database.lock", timeout=1):
                    if self._try_to_start():
                        return
                    # Only from now, since another process may have been installing PostgreSQL.
                    deadline = deadline or time.monotonic() + START_TIMEOUT_S
                if time.monotonic() - began > FULL_DISK_TIMEOUT_S:
                    self._require_room(self._logged_since(logged))
                if deadline and time.monotonic() > deadline:
                    raise Refused(f"The embedded database did not start. See {self._log}.")
                time.sleep(0.25)
        except OSError as error:
            self._require_room(str(error))
            raise

    @property
    def _log(self) -> Path:
        return self.folder / "server.log"

    def _try_to_start(self) -> bool:
        _make_private(self.folder)
        if not (self.folder / "data").exists():
            self._create()
        if self.is_ready():
            return True
        _make_private(self.socket_folder)
        options = f"-c listen_addresses='' -c port=5432 -c max_connections=200 -k {self.socket_folder}"
        # A server that needs longer than the timeout goes on starting.
        self._run("pg_ctl", "start", "--timeout=2", "-D", "{}/data", "-l", "{}/server.log", "-o", options)
        return self.is_ready()

    def _logged_since(self, size: int) -> str:
        with suppress(FileNotFoundError), self._log.open("rb") as log:
            log.seek(size)
            return log.read().decode(errors="replace")
        return ""

    def _require_room(self, said: str) -> None:
        """The disk is measured too, since a server with no room can't write its log."""
        for folder in (self.folder, self.socket_folder):
            existing = next(one for one in (folder, *folder.parents) if one.exists())
            if (free := shutil.disk_usage(existing).free) < (ROOM_BYTES if folder == self.folder else 1):
                raise NoRoom(f"{existing} has {free // 2**20} MB free")
        if found := NO_ROOM.search(said):
            raise NoRoom(f"{self.folder}: {found[0]}")

    def stop(self) -> bool:
        """Stop the server, and say whether it was running."""
        if not (self.folder / "data" / "postmaster.pid").exists():
            return False
        with FileLock(self.home / "database.lock"):
            stopped = self._run("pg_ctl", "stop", "-D", "{}/data", "-m", "fast").returncode == 0
            if stopped:
                shutil.rmtree(self.socket_folder, ignore_errors=True)
        return stopped

    def is_ready(self) -> bool:
        if not self.is_ours():
            return False
        try:
            psycopg.connect(host=str(self.socket_folder), port=5432, user=USER, dbname=NAME, connect_timeout=10).close()
        except psycopg.OperationalError:
            return False
        return True

    def is_ours(self) -> bool:
        """Whether the socket can be trusted to lead to this home's data."""
        return (self.folder / "data" / "postmaster.pid").exists() and _is_private(self.socket_folder)

    def _create(self) -> None:
        # A server whose home was deleted under it lives on for a minute, and still holds the socket.
        shutil.rmtree(self.socket_folder, ignore_errors=True)
        shutil.rmtree(self.folder / "draft", ignore_errors=True)
        locale = ["--encoding=UTF8", "--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
        done = self._run("initdb", "-D", "{}/draft", "-U", USER, "--auth=trust", *locale)
        if done.returncode:
            self._require_room(done.stderr)
            raise Refused(f"The embedded database could not be created in {self.folder}:\n{done.stderr.strip()}")
        (self.folder / "draft").rename(self.folder / "data")

    def _run(self, name: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Run a PostgreSQL program as the server's user; `{}` in an argument stands for the database's folder."""
        path, owner, as_root = program(name), _owner(), os.geteuid() == 0
        handle = os.open(self.folder, os.O_RDONLY)
        # The server's user can't enter root's folders by path, but can through a descriptor that root opened.
        folder = f"/proc/self/fd/{handle}" if as_root and sys.platform == "linux" else str(self.folder)
        try:
            return subprocess.run(
                [path, *(argument.replace("{}", folder) for argument in arguments)],
                user=owner.pw_uid if as_root else None,
                group=owner.pw_gid if as_root else None,
                extra_groups=[] if as_root else None,
                env={"PATH": os.defpath, "LC_ALL": "C"},
                cwd="/",
                pass_fds=[handle],
                start_new_session=True,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )
        except PermissionError as error:
            raise Refused(
                f"The user {owner.pw_name} may not run {path}. Set PLANARA_CACHE to a folder that it can read."
            ) from error
        finally:
            os.close(handle)


def cache_folder() -> Path:
    if chosen := os.environ.get("PLANARA_CACHE"):
        return Path(chosen).expanduser().resolve()
    # Root runs the server as another user, who can't read root's home.
    return site_cache_path("planara-eval") if os.geteuid() == 0 else user_cache_path("planara-eval")


def program(name: str) -> Path:
    """The path of one of PostgreSQL's programs, installed first if need be."""
    prefix = cache_folder() / f"postgresql-{MAJOR_VERSION}"
    finished = prefix / ".installed"
    if not finished.exists():
        umask = os.umask(0o022)
        try:
            prefix.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(prefix.with_suffix(".lock")):
                if not finished.exists():
                    _install(prefix)
                    finished.touch()
        finally:
            os.umask(umask)
    return prefix / "bin" / name


def _install(prefix: Path) -> None:
    import rattler  # Large, and needed once in an installation's life.

    async def download() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [f"postgresql {MAJOR_VERSION}.*", "pgvector"],
            gateway=rattler.Gateway(cache_dir=downloads),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)

    print(f"Installing PostgreSQL {MAJOR_VERSION} and pgvector into {prefix} (once)...", file=sys.stderr)
    downloads = prefix.parent / "downloads"
    shutil.rmtree(prefix, ignore_errors=True)
    try:
        asyncio.run(download())
    except Exception as error:
        raise Refused(
            f"PostgreSQL could not be installed from conda-forge: {error}\n"
            "Check the network, or set DATABASE_URL to a PostgreSQL of your own."
        ) from error
    shutil.rmtree(downloads, ignore_errors=True)


def _owner() -> pwd.struct_passwd:
    """PostgreSQL refuses to run as root."""
    return pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())


def _is_private(folder: Path) -> bool:
    try:
        found = folder.lstat()
    except FileNotFoundError:
        return False
    return stat.S_ISDIR(found.st_mode) and found.st_uid == _owner().pw_uid and not found.st_mode & 0o077


def _make_private(folder: Path) -> None:
    if not os.path.lexists(folder):
        folder.mkdir(mode=0o700)
        os.chown(folder, _owner().pw_uid, -1)
    if not _is_private(folder):
        raise Refused(f"{folder} must be a folder that belongs to {_owner().pw_name} and is closed to others (0700).")
