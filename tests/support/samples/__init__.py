"""Rows for the URL walk. Each module here has `populate(namespace, mark)`, which is called with the namespace in
scope, makes a row of each of its models, and puts `mark` in every text. It is called again, with another mark, to add
more rows. Modules run in the order of their names, after `evals`."""

import importlib
import pkgutil

from tenants.scoping import within


def populate(namespace, mark):
    names = sorted((module.name for module in pkgutil.iter_modules(__path__)), key=lambda name: (name != "evals", name))
    with within(namespace):
        for name in names:
            importlib.import_module(f"{__name__}.{name}").populate(namespace, mark)
