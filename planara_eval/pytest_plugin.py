"""The pytest plug-in. Every pytest run on the machine loads it, so it reads nothing until a test has its mark."""

from typing import Any

import pytest

from planara_eval.package_names import prefer_team_packages

# On import, since a conftest.py is loaded before any hook is called.
prefer_team_packages()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "planara(file): one test for each query of a golden file. The test calls golden.check(ask)."
    )


def pytest_generate_tests(metafunc: Any) -> None:
    if mark := metafunc.definition.get_closest_marker("planara"):
        from planara_eval.python import golden

        if not metafunc.config.pluginmanager.is_registered(golden):
            metafunc.config.pluginmanager.register(golden)
        golden.parametrize(metafunc, mark)
