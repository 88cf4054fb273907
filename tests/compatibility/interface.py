"""What programs are written against: commands with their flags, and routes with their parameters and JSON fields.

Each entry is a place, with the words that describe it: its types, `required`, and `=CHOICE` for each choice.
"""

import argparse
from collections import defaultdict

from django.core.management import get_commands, load_command_class
from drf_spectacular.generators import SchemaGenerator

from tenants.commands import BaseCommand


def interface():
    found = defaultdict(set)
    for place, *words in (*_commands(), *_routes()):
        found[place].update(words)
    return found


def _commands():
    common = set(_arguments("", BaseCommand().create_parser("planara-eval", "")))
    for name, app in get_commands().items():
        if isinstance(command := load_command_class(app, name), BaseCommand):
            own = set(_arguments("", command.create_parser("planara-eval", name))) - common
            yield (f"planara-eval {name}", "command")
            yield from ((f"planara-eval {name}{place}", *words) for place, *words in own)


def _arguments(prefix, parser):
    positionals = [action for action in parser._actions if not action.option_strings]
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, below in action.choices.items():
                yield (f"{prefix} {name}", "command")
                yield from (
                    one for one in _arguments(f"{prefix} {name}", below) if not one[0].endswith(("-h", "-help"))
                )
            continue
        takes = {0: "flag", None: "value"}.get(action.nargs, f"value{action.nargs}")
        for name in action.option_strings or [f"#{positionals.index(action) + 1}"]:
            yield (f"{prefix} {name}", takes, *["required"] * action.required, *_choices(action.choices))


def _routes():
    schema = SchemaGenerator().get_schema(public=True)
    shapes = schema["components"]["schemas"]
    yield from _fields("error ", shapes["Error"], shapes)
    for path, methods in schema["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            yield (route, *operation["responses"])
            for one in operation.get("parameters", ()):
                place = f"{route} {one['in']} {one['name']}"
                yield (place, *["required"] * one.get("required", False))
                yield from _fields(place, one["schema"], shapes)
            replies = [("reply", reply) for status, reply in operation["responses"].items() if status < "300"]
            for part, body in [("request", operation.get("requestBody", {})), *replies]:
                for media_type, content in body.get("content", {}).items():
                    yield (f"{route} {part}", media_type)
                    yield from _fields(f"{route} {part} ", content["schema"], shapes)


def _fields(place, node, shapes, inside=()):
    """Places are written as jq paths, such as `.results[].query`. `.*` stands for any key."""
    if name := node.get("$ref", "").rpartition("/")[2]:
        if name not in inside:
            yield from _fields(place, shapes[name], shapes, (*inside, name))
        return
    for member in (*node.get("anyOf", ()), *node.get("oneOf", ()), *node.get("allOf", ())):
        yield from _fields(place, member, shapes, inside)
    types = node.get("type", [])
    choices = [node["const"]] if "const" in node else node.get("enum")
    yield (place.removesuffix("[]").strip(), *_types(types, place.endswith("[]")), *_choices(choices))
    for key, field in node.get("properties", {}).items():
        yield (f"{place}.{key}", *["required"] * (key in node.get("required", ())))
        yield from _fields(f"{place}.{key}", field, shapes, inside)
    for step, key in (("[]", "items"), (".*", "additionalProperties")):
        if isinstance(node.get(key), dict):
            yield from _fields(place + step, node[key], shapes, inside)


def _types(types, of_items):
    return [f"{name}[]" if of_items else name for name in ([types] if isinstance(types, str) else types)]


def _choices(values):
    return [f"={value}" for value in values or ()]
