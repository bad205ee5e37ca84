"""Formats the JSON output, which is one object with a schema version."""

import json
from collections.abc import Mapping

from dietrich.base import text
from dietrich.model.verdict import SCHEMA
from dietrich_adapters.secrets import scrub_all


def safe(value: object) -> str:
    """Return one line of ASCII without `##[`, because a CI runner obeys its commands even inside JSON."""
    return json.dumps(scrub_all(value)).replace("##", "#\\u0023")


def dumps(fields: Mapping[str, object]) -> str:
    return safe({"schema": SCHEMA, **fields})


def refusal(cause: str, remedy: str) -> str:
    return dumps({"status": None, "error": {"cause": text.plain(cause), "remedy": text.plain(remedy)}})
