"""Adds a file to the `include` of a project's GitLab pipeline."""

import re
from pathlib import Path

from dietrich.base import text
from dietrich.setup.ci import yaml_text
from dietrich.setup.ci.gitlab_pipeline import MAIN_FILE
from dietrich.setup.ci.yaml_text import mapping, sequence


def add(root: Path, path: str) -> str:
    """Edit the project's CI file only if nothing else changes by it. Return a note for the user."""
    file = root / MAIN_FILE
    old = file.read_bytes()
    before = yaml_text.load(text.decode(old))
    entries = sequence(mapping(before).get("include"))
    if path in str(entries):
        return f"{MAIN_FILE} includes {path} already."
    new = _with_include(old, f"local: {path}".encode())
    if before is None or yaml_text.load(text.decode(new)) != before | {"include": [{"local": path}, *entries]}:
        return f"Add `- local: {path}` to `include:` in {MAIN_FILE}. Until then the job does not run."
    file.write_bytes(new)
    return f"Added {path} to `include:` in {MAIN_FILE}."


def _with_include(old: bytes, entry: bytes) -> bytes:
    """Only insert text, so that the file keeps its comments and its layout."""
    newline = b"\r\n" if b"\r\n" in old else b"\n"
    key = rb"(?m)^(?:\xef\xbb\xbf)?include:"
    if found := re.search(key + rb"[^\n]*\n(?:[ \t\r]*(?:#[^\n]*)?\n)*( *)(?=- )", old):
        added = b"- " + entry + newline + found[1]
    elif found := re.search(key + rb" *\[", old):
        added = b"{" + entry + b"}, "
    elif found := re.search(key + rb"(?= +\S)", old):
        added = newline + b"  - " + entry + newline + b"  -"
    elif found := re.search(key, old):
        added = newline + b"  - " + entry
    else:
        return old.removesuffix(newline) + newline * 2 + b"include:" + newline + b"  - " + entry + newline
    return old[: found.end()] + added + old[found.end() :]
