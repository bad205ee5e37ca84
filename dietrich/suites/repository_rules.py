"""Gathers the repository's instructions for coding agents from one tree: AGENTS.md, CLAUDE.md and what they import."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from dietrich.base import text
from dietrich.git import Files
from dietrich.git.listing import SYMLINK, with_folders
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.files import is_below

LONGEST_FILE = 20_000
LONGEST_GUIDE = 8000
ROOM_FOR_SUBFOLDERS = 30_000
_RULE_FILE = re.compile(r"(?:(?P<folder>.*?)/)??(?:AGENTS\.md|(?:\.claude/)?CLAUDE\.md|\.claude/rules/.*\.md)")
_GUIDE = re.compile(r"(?i)(\.github/|\.gitlab/|docs?/)?contributing(\.(md|rst|txt|adoc))?")
_CODE = re.compile(r"(?ms)^\s*```.*?^\s*```|`[^`\n]*`")
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |\S)*[\w])")


@dataclass(frozen=True)
class Excerpt:
    texts: dict[str, str] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    """The rule files of subfolders for which there was no room."""


@dataclass(frozen=True)
class RepositoryRules:
    tree: Files
    folder: str
    """The project's folder. Its rules, and those of the folders above it, always apply."""

    def for_paths(self, changed: Iterable[str]) -> Excerpt:
        """Return the rules that apply to these files."""
        places = {"", *(place for path in (self.folder, *changed) for place in with_folders(path))}
        names = [name for name, folder in self._folders.items() if folder in places]
        return Excerpt(_clipped(self._read(names)))

    def for_task(self, likely_paths: list[str]) -> Excerpt:
        """Any folder may yet be changed, so the rules of the others are added while there is room."""
        texts = self.for_paths(likely_paths).texts
        others = [name for name in self._folders if name not in texts]
        room = ROOM_FOR_SUBFOLDERS
        left_out = []
        for name in others:
            found = _clipped(self._read([name])) if room > 0 else {name: "?"}
            new = {file: words for file, words in found.items() if words not in texts.values()}
            room -= sum(map(len, new.values()))
            if room >= 0:
                texts |= new
            elif new:
                left_out.append(name)
        return Excerpt(texts, left_out)

    @cached_property
    def guide(self) -> dict[str, str]:
        """The guide for contributors, by its path. A file that only links to it is passed over."""
        names = [*self.tree.paths.containing("ONTRIBUTING"), *self.tree.paths.containing("ontributing")]
        texts = self.tree.texts(list(filter(_GUIDE.fullmatch, names)))
        if not texts:
            return {}
        name = max(texts, key=lambda name: len(texts[name]))
        return {name: text.clip(texts[name], LONGEST_GUIDE)}

    def warnings(self) -> list[str]:
        names = [name for name, folder in self._folders.items() if is_below(self.folder, folder)]
        cut = [name for name, content in self._read(names).items() if len(content) > LONGEST_FILE]
        return [f"{name} is longer than {LONGEST_FILE:,} characters, so its middle is left out." for name in cut]

    @cached_property
    def _folders(self) -> dict[str, str]:
        """The folder to which each rule file applies, from the top down."""
        matches = [_RULE_FILE.fullmatch(path) for path in self.tree.paths.containing(".md")]
        found = {match[0]: match["folder"] or "" for match in matches if match and not paths.is_installed(match[0])}
        return dict(sorted(found.items(), key=lambda item: (len(item[1]), item[0].count("/"))))

    @cached_property
    def _texts(self) -> dict[str, str]:
        """The rule files, which are read together. What they import is not among them."""
        return self.tree.texts(list(self._folders))

    def _read(self, names: list[str]) -> dict[str, str]:
        """Return each file, followed by those that it links to or imports. A text that came before is left out."""
        found: dict[str, str] = {}
        seen = set()
        waiting = list(names)
        while waiting:
            name = waiting.pop(0)
            if name in seen or name not in self.tree.paths:
                continue
            seen.add(name)
            content = (self._texts[name] if name in self._texts else self.tree.text(name)).strip("\n").rstrip()
            is_link = self.tree.paths[name].mode == SYMLINK
            targets = [content] if is_link else _IMPORT.findall(_CODE.sub("", content))
            folder = posixpath.dirname(name)
            waiting[:0] = [posixpath.normpath(posixpath.join(folder, target.replace("\\ ", " "))) for target in targets]
            has_own_words = not is_link and _IMPORT.sub("", content).strip()
            if has_own_words and "\0" not in content and content not in found.values():
                found[name] = content
        return found


def _clipped(texts: dict[str, str]) -> dict[str, str]:
    return {name: text.clip(content, LONGEST_FILE) for name, content in texts.items()}
