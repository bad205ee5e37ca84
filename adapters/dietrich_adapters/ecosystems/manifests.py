"""Swaps the test settings of a JSON or TOML manifest, and leaves its dependencies as they are."""

import json

from dietrich_adapters.ecosystems.files import parse_manifest, value_at


def with_settings_of(name: str, source: bytes, tests: bytes, keys: str) -> bytes:
    """Return `source`, with the values that `tests` has for these dotted keys."""
    ours = parse_manifest(name, source.decode("utf-8-sig", errors="replace"))
    theirs = parse_manifest(name, tests.decode("utf-8-sig", errors="replace"))
    paths = [key.split(".") for key in keys.split()]
    differing = [path for path in paths if value_at(ours, *path) != value_at(theirs, *path)]
    if not differing or not ours:
        return source
    for *parents, last in differing:
        table = ours
        for parent in parents:
            if not isinstance(table.get(parent), dict):
                table[parent] = {}
            table = table[parent]
        table.pop(last, None)
        if (value := value_at(theirs, *parents, last)) is not None:
            table[last] = value
    if name.endswith(".json"):
        return json.dumps(ours, indent=2).encode()
    import tomlkit

    return tomlkit.dumps(ours).encode()
