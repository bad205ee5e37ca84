"""Formats the JSON output, which is one object with a schema version."""

import json
from collections.abc import Mapping

from dietrich.base import text
from dietrich.base.errors import DietrichError, Inconclusive
from dietrich.model.verdict import SCHEMA, Finding, Verdict
from dietrich_adapters.secrets import scrub_all


def safe(value: object) -> str:
    """Return one line of ASCII without `##[`, because a CI runner obeys its commands even inside JSON."""
    return json.dumps(scrub_all(value)).replace("##", "#\\u0023")


def dumps(fields: Mapping[str, object]) -> str:
    return safe({"schema": SCHEMA, **fields})


def of_error(error: DietrichError) -> str:
    """What prevents a verdict is itself one. A wrong call has none."""
    if isinstance(error, Inconclusive):
        return dumps(Verdict.of(Finding.of(error)).model_dump())
    return dumps({"status": None, "error": {"cause": text.plain(error.cause), "remedy": text.plain(error.remedy)}})
