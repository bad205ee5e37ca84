"""Adds Dietrich's entries to an agent's JSON settings and takes them out again. All else in the file stays."""

import codecs
import json
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

from dietrich.base import text
from dietrich.base.errors import UsageError

_OURS = re.compile(r" -m dietrich hook run stop --for ")
Entry = dict[str, Any]


class SettingsFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._bytes = path.read_bytes() if path.exists() else b""
        self._text = text.decode(self._bytes)
        self.values = self._parse()

    def _parse(self) -> dict[str, Any]:
        try:
            values = json.loads(self._text.strip() or "{}")
        except (ValueError, RecursionError) as error:
            remedy = "Fix that first; JSON allows no comments and no trailing commas. Nothing was changed."
            raise UsageError(f"{self.path} is not valid JSON: {error}.", remedy) from None
        hooks = values.get("hooks", {}) if isinstance(values, dict) else None
        if not isinstance(hooks, dict):
            remedy = 'It must look like {"hooks": {"Stop": [...]}}. Nothing was changed.'
            raise UsageError(f"{self.path} has no place for hooks.", remedy)
        return dict(values)

    def _groups(self, event: str) -> list[Any]:
        groups = self.values.get("hooks", {}).get(event, [])
        if not isinstance(groups, list):
            raise UsageError(f"`hooks.{event}` in {self.path} is not a list.", "Fix that first. Nothing was changed.")
        return groups

    def find(self, event: str) -> tuple[int, int, Entry] | None:
        """Return the position of the group that has Dietrich's entry, the position in it, and the entry."""
        for outer, group in enumerate(self._groups(event)):
            entries = group.get("hooks") if isinstance(group, dict) else None
            if not isinstance(entries, list):
                continue
            for inner, entry in enumerate(entries):
                if isinstance(entry, dict) and _OURS.search(str(entry.get("command"))):
                    return outer, inner, entry
        return None

    def put(self, event: str, entry: Entry) -> None:
        """No other entry moves, because Codex knows a trusted one by its position."""
        if found := self.find(event):
            found[2].update(entry)
        else:
            self.values.setdefault("hooks", {}).setdefault(event, []).append({"hooks": [entry]})

    def remove(self, event: str, keep_positions: bool) -> None:
        """With `keep_positions`, an empty group stays if others follow it."""
        while found := self.find(event):
            outer, inner, _ = found
            groups = self._groups(event)
            del groups[outer]["hooks"][inner]
            if not groups[outer]["hooks"] and not (keep_positions and groups[outer + 1 :]):
                del groups[outer]
            if not groups:
                del self.values["hooks"][event]
            if not self.values["hooks"]:
                del self.values["hooks"]

    def save(self) -> None:
        """Keep the file's links, its mode, its indentation and its line endings."""
        if self.values == self._parse():
            return
        file = self.path.resolve()
        if not file.exists() or file.stat().st_nlink > 1:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(self._content())
            return
        with tempfile.TemporaryDirectory(dir=file.parent) as private:  # The file may hold a key.
            draft = Path(private, file.name)
            draft.write_bytes(self._content())
            shutil.copymode(file, draft)
            if os.geteuid() == 0:
                os.chown(draft, file.stat().st_uid, file.stat().st_gid)
            draft.replace(file)

    def _content(self) -> bytes:
        indented = re.search(r"\n([ \t]+)\S", self._text)
        indent = indented[1] if indented else "  "
        is_one_line = self._parse() and not indented
        content = json.dumps(self.values, indent=None if is_one_line else indent, ensure_ascii=False)
        content += self._text[len(self._text.rstrip()) :] if self._text.strip() else "\n"
        if b"\r\n" in self._bytes:
            content = content.replace("\n", "\r\n")
        mark = codecs.BOM_UTF8 if self._bytes.startswith(codecs.BOM_UTF8) else b""
        return mark + content.encode(errors="backslashreplace")
