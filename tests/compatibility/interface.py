"""What programs are written against, as lines: each command's arguments, and each part of the OpenAPI schema."""

import argparse

from django.core.management import get_commands, load_command_class
from drf_spectacular.generators import SchemaGenerator

from tenants.commands import BaseCommand

WORDING = ("description", "summary", "title", "tags")


def interface():
    schema = SchemaGenerator().get_schema(public=True)
    return {*_commands(), *_leaves("api", schema["paths"]), *_leaves("api", schema["components"])}


def _commands():
    common = set(_arguments("", BaseCommand().create_parser("planara-eval", "")))
    for name, app in get_commands().items():
        if isinstance(command := load_command_class(app, name), BaseCommand):
            yield f"command {name}"
            own = set(_arguments("", command.create_parser("planara-eval", name))) - common
            yield from (f"command {name}{line}" for line in own)


def _arguments(prefix, parser):
    positionals = [action for action in parser._actions if not action.option_strings]
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, below in action.choices.items():
                yield from _arguments(f"{prefix} {name}", below)
            continue
        takes = {0: "", None: " VALUE"}.get(action.nargs, f" VALUE{action.nargs}")
        for name in action.option_strings or [f"#{positionals.index(action) + 1}"]:
            yield f"{prefix} {name}{takes}{' required' * action.required}"
            yield from (f"{prefix} {name} {choice}" for choice in action.choices or ())


def _leaves(place, node):
    if isinstance(node, dict):
        for key, value in node.items():
            if key not in WORDING or place.endswith(" properties"):
                yield from _leaves(f"{place} {key}", value)
    elif isinstance(node, list | tuple):
        for value in node:
            is_named = isinstance(value, dict) and "name" in value
            yield from _leaves(f"{place} {value['name']}" if is_named else place, value)
    else:
        yield f"{place} = {node}"
