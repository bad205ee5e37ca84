"""Renders the prompt templates. All text for a model is in templates/."""

import json
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from dietrich.base import text
from dietrich.model import wording
from dietrich_adapters.secrets import scrub

if TYPE_CHECKING:
    from jinja2 import Environment


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    loader = FileSystemLoader(Path(__file__).with_name("templates"))
    templates = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    templates.filters |= {"fence": text.fence, "clip": text.clip, "one_line": text.one_line, "some": text.some}
    templates.filters |= {"counted": text.count, "as_json": partial(json.dumps, ensure_ascii=False, indent=1)}
    templates.globals["wording"] = wording
    return templates


def render(template: str, **values: object) -> str:
    return scrub(_templates().get_template(f"{template}.md").render(values))
