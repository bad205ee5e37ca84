"""Reads the files of one tree, with no checkout."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from dietrich.base import text
from dietrich.git.listing import GITLINK, Listing
from dietrich.git.repo import Repo

_PLAIN_OUTPUT = ("--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules")


@dataclass(frozen=True)
class Files:
    repo: Repo
    tree: str

    @cached_property
    def paths(self) -> Listing:
        return self.repo.files(self.tree)

    def named(self, *names: str) -> list[str]:
        """Return the files that have one of these names, in any folder."""
        return self.paths.named(names)

    def below(self, folder: str) -> list[str]:
        """Return the files in a folder and its subfolders."""
        return self.paths.below(folder)

    def contents(self, paths: list[str]) -> dict[str, bytes]:
        """Read those of the files that exist."""
        present = [path for path in paths if path in self.paths and self.paths[path].mode != GITLINK]
        return dict(zip(present, self.repo.blobs([self.paths[path].id for path in present]), strict=True))

    def texts(self, paths: list[str]) -> dict[str, str]:
        """Read and decode settings or prose. For source, use `contents`: it must be written back byte for byte."""
        return {path: text.decode(content) for path, content in self.contents(paths).items()}

    def text(self, path: str) -> str:
        """Read and decode one file. Return an empty string if it is missing."""
        return self.texts([path]).get(path, "")

    def grep(self, strings: list[str], whole_words: bool = False) -> list[str]:
        """Return the text files that hold any of the strings."""
        if not (patterns := os.fsencode("\n".join(filter(None, strings)))):
            return []
        flags = "-lIzFw" if whole_words else "-lIzF"
        found = self.repo.ask("grep", flags, "--no-color", "-f", "-", self.tree, stdin=patterns)
        return [hit.partition(":")[2] for hit in found.fields]

    def grep_each(self, words: list[str]) -> dict[str, list[str]]:
        """Return the text files that hold each whole word. Unlike in `with_words`, the words may overlap."""
        lines: dict[str, bytearray] = defaultdict(bytearray)
        if patterns := os.fsencode("\n".join(filter(None, words))):
            found = self.repo.ask("grep", "-IzFw", *_PLAIN_OUTPUT, "-f", "-", self.tree, stdin=patterns)
            for path, line in re.findall(rb"[0-9a-f]+:([^\0]+)\0(.*\n)", found.out):
                lines[os.fsdecode(path)] += line

        def holders(word: bytes) -> list[str]:
            whole = rb"(?<!\w)%b(?!\w)" % re.escape(word)
            return [path for path, content in lines.items() if word in content and re.search(whole, content)]

        return {word: holders(os.fsencode(word)) if word else [] for word in words}

    def with_words(self, words: list[str], globs: list[str]) -> dict[str, set[str]]:
        """Return the text files that hold each word, among those that match a glob. The tree is searched only once."""
        holders: dict[str, set[str]] = {word: set() for word in words}
        if words:
            patterns = os.fsencode("\n".join(words))
            grep = ("--no-literal-pathspecs", "grep", "-oIzFw", *_PLAIN_OUTPUT, "-f", "-")
            found = self.repo.ask(*grep, self.tree, "--", *globs, stdin=patterns)
            for path, word in set(re.findall(rb"[0-9a-f]+:([^\0]+)\0(.*)\n", found.out)):
                holders[os.fsdecode(word)].add(os.fsdecode(path))
        return holders
