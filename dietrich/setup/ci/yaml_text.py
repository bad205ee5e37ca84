"""Reads and writes the YAML of CI files. Numbers stay text, so that the version 3.10 does not become 3.1."""

import json
import re
import textwrap
from typing import Any

import yaml


class Reference(list[str]):
    """GitLab's `!reference [job, key]`."""


class _Loader(yaml.SafeLoader):  # type: ignore[misc]
    yaml_implicit_resolvers: dict[str, Any] = {}


_Loader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile("<<$"), "<")
_Loader.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile("(true|false)$"), "tf")
_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile("(null|~|)$"), ["n", "~", ""])
_Loader.add_constructor("!reference", lambda loader, node: Reference(loader.construct_sequence(node)))


class _Dumper(yaml.SafeDumper):  # type: ignore[misc]
    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


_Dumper.add_representer(
    str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)
)


def load(text: str) -> dict[str, Any] | None:
    """Return the last document, since GitLab allows a header before it. Return None if that is no mapping."""
    try:
        documents = [document for document in yaml.load_all(text, _Loader) if document is not None] or [{}]
        json.dumps(documents)  # This refuses an anchor that holds itself, and tags such as !!binary.
    except (yaml.YAMLError, RecursionError, TypeError, ValueError):
        return None
    return documents[-1] if isinstance(documents[-1], dict) else None


def dump(value: object, indent: int = 0) -> str:
    """Write a mapping or a list, without the last line break."""
    text = yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10_000)
    return textwrap.indent(text, " " * indent).rstrip("\n")


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def sequence(value: object) -> list[Any]:
    """CI files may give one item in place of a list."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]
