"""Installs PostgreSQL and pgvector from conda-forge into a cache, apart from the data."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

from filelock import FileLock
from platformdirs import site_cache_path, user_cache_path

from tenants.errors import Refused

# A data folder opens only with the major version that made it.
MAJOR_VERSION = 18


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
