"""Fills in the `${{ expressions }}` of a workflow, and finds those that Dietrich's job could not evaluate."""

import re
from typing import Any

from dietrich.setup.ci.yaml_text import mapping

_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}", re.DOTALL)
_NAMED = re.compile(r"(?<![\w.-])(?:steps|matrix)\.[\w-]+")
_NEVER_AVAILABLE = re.compile(r"(?<![\w.-])(secrets\b|needs\.|inputs\.|github\.token)")


def filled(value: Any, known: dict[str, Any]) -> Any:
    """Replace the expressions that only name one of the known values."""

    def replace(expression: re.Match[str]) -> str:
        parts = expression[1].strip().split(".")
        found = known.get(".".join(parts[:2]))
        for part in parts[2:]:
            found = mapping(found).get(part)
        return found if isinstance(found, str) else expression[0]

    if isinstance(value, dict):
        return {key: filled(inner, known) for key, inner in value.items()}
    if isinstance(value, list):
        return [filled(inner, known) for inner in value]
    return _EXPRESSION.sub(replace, value) if isinstance(value, str) else value


def is_available(value: object, known: list[str]) -> bool:
    """Tell whether Dietrich's job has all that the value's expressions ask for. It gives the tests no secret."""
    expressions = " ".join(_EXPRESSION.findall(str(value)))
    return not _NEVER_AVAILABLE.search(expressions) and set(_NAMED.findall(expressions)) <= set(known)


def only_available(value: Any, known: list[str], left_out: list[str]) -> Any:
    """Return a mapping without the entries that the job cannot fill. Their keys are added to `left_out`."""
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, inner in value.items():
        if isinstance(inner, dict):
            if rest := only_available(inner, known, left_out):
                kept[key] = rest
        elif is_available(inner, known):
            kept[key] = inner
        else:
            left_out.append(key)
    return kept
