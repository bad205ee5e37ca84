"""Chooses one row of the matrix of a GitHub Actions job."""

import re
import sys
from typing import Any

from dietrich.setup.ci.yaml_text import mapping, sequence
from dietrich_adapters.ecosystems.files import table_at

_UNUSUAL = re.compile(r"(?i)windows|macos|pypy|graal|nightly|beta|dev\b|\dt\b|\barm")


def best_row(job: dict[str, Any]) -> dict[str, Any]:
    """A key whose values another job computes is left out."""
    matrix = table_at(job, "strategy", "matrix")
    has_preview = "allow-prereleases" in str(job)
    axes = {key: values for key, values in matrix.items() if key not in ("include", "exclude")}
    row = {key: _best(values, has_preview) for key, values in axes.items() if values and isinstance(values, list)}
    additions = list(map(mapping, sequence(matrix.get("include"))))
    if additions and not axes:
        fitting = [_best(additions, has_preview)]
    else:
        fitting = [entry for entry in additions if all(row.get(key) == entry[key] for key in entry.keys() & axes)]
    for addition in fitting:
        row = addition | row
    return {key: "" for entry in additions for key in entry if key not in axes} | row


def _best(values: list[Any], has_preview: bool) -> Any:
    """Prefer Linux and the newest version. Where previews are allowed, the newest is likely to be one."""

    def version(value: object) -> list[int]:
        words = list(map(str, mapping(value).values() or [value]))
        if "stable" in words:
            return [sys.maxsize]
        in_name = re.findall(r"(?:[a-z ])(\d[\d.]*)", value) if isinstance(value, str) else []
        found = next(filter(re.compile(r"\d[\d.x]*").fullmatch, [*words, *in_name]), "")
        return [int(part) for part in re.findall(r"\d+", found)]

    usual = [value for value in values if not _UNUSUAL.search(str(value))] or values
    older = [value for value in usual if version(value) < max(map(version, usual))]
    return max(older if has_preview and older else usual, key=version)
