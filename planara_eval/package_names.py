"""Keeps our top-level packages apart from a team's own, which often have the same names."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

ROOT = Path(__file__).parents[1]
NAMES = (
    *("core", "diagnosis", "evals", "evidence", "facts", "integrations"),
    *("jobs", "knowledge", "sampling", "templates", "tenants"),
)


class _OwnPackages:
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(ROOT)]) if name in NAMES else None


class _TeamPackages:
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name not in NAMES:
            return None
        spec = PathFinder.find_spec(name, [entry for entry in sys.path if not Path(entry, "planara_eval").is_dir()])
        if not spec or spec.origin:
            return spec
        # As a plain list, or Python would look the folders up again on the whole path. One with no code is no package.
        spec.submodule_search_locations = folders = list(spec.submodule_search_locations or ())
        return spec if any(any(Path(folder).rglob("*.py")) for folder in folders) else None


def prefer_own_packages() -> None:
    """For our own processes only: `core` is ours there, even with a team's project on PYTHONPATH."""
    sys.meta_path.insert(0, _OwnPackages())


def prefer_team_packages() -> None:
    """For a team's process: their imports find what they would find if we were not installed.

    Ours would otherwise hide a folder with no __init__.py, and a project that comes after site-packages on the path.
    """
    sys.meta_path.insert(0, _TeamPackages())
