"""Finds the callers, tests and docs of the changed functions, so that a reviewer can look beyond the hunk.

One search of the tree tells which files hold each name. Only those nearest to the function are parsed.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, zip_longest
from pathlib import PurePosixPath
from typing import Literal, NamedTuple, TypeVar

from dietrich.base import text
from dietrich.git import Files
from dietrich.judge.review import functions
from dietrich.judge.review.functions import Changed
from dietrich.judge.review.parts import Part
from dietrich_adapters.ecosystems import paths, registry
from dietrich_adapters.ecosystems.code import references
from dietrich_adapters.ecosystems.code.syntax import Source
from dietrich_adapters.secrets import scrub

MOST_FUNCTIONS = 100
MOST_FUNCTIONS_IN_A_PART = 20
MOST_PLACES_IN_A_PART = 100
MOST_FILES_READ = 600
COMMON = 30
"""A name in more files than this is looked for only in those that have something to do with the function."""
MOST_IN_A_FILE = 200

Item = TypeVar("Item")
Role = Literal["caller", "test", "namesake", "doc"]
_MOST_SHOWN: dict[Role, int] = {"caller": 10, "test": 4, "namesake": 3, "doc": 3}
_DOCS = ("*.md", "*.rst", "*.adoc")


class Place(NamedTuple):
    role: Role
    path: str
    line: int
    within: str
    code: str
    is_call: bool = True


class Uses(NamedTuple):
    changed: Changed
    places: list[Place]
    left_out: int
    """The number of further places that were found."""
    unread: int
    """The number of further files that hold the name."""


class Context(NamedTuple):
    """What one part's reviewer is told of the code around it."""

    uses: list[Uses] = []
    not_searched: list[str] = []


def for_parts(files: Files, all_parts: list[Part]) -> list[Context]:
    changed = functions.in_parts(files.repo, all_parts)
    in_turn = _in_turn(own[:MOST_FUNCTIONS_IN_A_PART] for own in changed)
    search = _Search(files, list(dict.fromkeys(in_turn))[:MOST_FUNCTIONS])
    return [_context(search, part, own) for part, own in zip(all_parts, changed, strict=True)]


def _in_turn(groups: Iterable[list[Item]]) -> list[Item]:
    """Return the first item of each group, then the second of each, and so on."""
    return [item for row in zip_longest(*groups) for item in row if item]


def _context(search: "_Search", part: Part, changed: list[Changed]) -> Context:
    searched = [edited for edited in changed if edited in search.wanted][:MOST_FUNCTIONS_IN_A_PART]
    in_diff = {(path, line.new) for path, lines in part.lines.items() for line in lines}
    uses = []
    for edited in searched:
        found = [place for place in search.places(edited) if (place.path, place.line) not in in_diff]
        shown = _chosen(found, MOST_PLACES_IN_A_PART // len(searched))
        would_be_found = edited.how == "changed" and not edited.function.is_named_by_its_callers
        if found or would_be_found or search.unread(edited):
            uses.append(Uses(edited, shown, len(found) - len(shown), search.unread(edited)))
    not_searched = [edited for edited in changed if edited not in searched and edited.how != "new"]
    return Context(uses, [edited.function.label for edited in not_searched])


def _chosen(places: list[Place], most: int) -> list[Place]:
    """Take from each role in turn. Calls come before mentions, and a function's first call before its others."""
    repeats: Counter[tuple[str, str]] = Counter()
    ranks = {}
    for place in sorted(places, key=lambda place: not place.is_call):
        ranks[place] = (not place.is_call, repeats[place.path, place.within])
        repeats[place.path, place.within] += 1
    ranked = sorted(ranks, key=ranks.__getitem__)
    by_role = [[place for place in ranked if place.role == role][:limit] for role, limit in _MOST_SHOWN.items()]
    taken = _in_turn(by_role)[:most]
    return [place for group in by_role for place in group if place in taken]


@dataclass
class _Search:
    files: Files
    wanted: list[Changed]
    _sources: dict[str, Source] = field(default_factory=dict)

    def places(self, changed: Changed) -> list[Place]:
        """Return the places in the nearest files first, and one for each line."""
        found: dict[tuple[str, int], Place] = {}
        for path in self._nearest[changed]:
            if content := self._contents.get(path):
                read = _in_prose if paths.is_prose(path) else self._in_source
                for place in islice(read(changed, path, content), MOST_IN_A_FILE):
                    found.setdefault((path, place.line), place)
        places = list(found.values())
        # Among many calls, a bare word is mostly a variable of the same name.
        has_many_calls = sum(place.is_call and place.role == "caller" for place in places) >= _MOST_SHOWN["caller"]
        return [place for place in places if place.is_call or not has_many_calls]

    def unread(self, changed: Changed) -> int:
        read = self._contents.keys() & self._nearest[changed]
        return len(set(self._holding[changed]) - read)

    @cached_property
    def _words(self) -> dict[str, set[str]]:
        words = {word for changed in self.wanted for word in (changed.word, *_hints(changed))}
        suffixes = {suffix for changed in self.wanted for suffix in registry.of_source(changed.path).languages}
        return self.files.with_words(sorted(words), [*_DOCS, *(f"*.{suffix}" for suffix in sorted(suffixes))])

    @cached_property
    def _holding(self) -> dict[Changed, list[str]]:
        def may_use(changed: Changed, path: str) -> bool:
            return paths.is_prose(path) or path.rpartition(".")[2] in registry.of_source(changed.path).languages

        return {
            changed: [path for path in self._words[changed.word] if may_use(changed, path)] for changed in self.wanted
        }

    @cached_property
    def _nearest(self) -> dict[Changed, list[str]]:
        most = min(COMMON, MOST_FILES_READ // len(self.wanted))
        return {changed: self._nearest_to(changed, most) for changed in self.wanted}

    def _nearest_to(self, changed: Changed, most: int) -> list[str]:
        """Source, tests and docs each get their share."""
        folder = posixpath.dirname(changed.path)
        hinted = [self._words[word] for word in _hints(changed)]

        def relation(path: str) -> tuple[bool, ...]:
            return path == changed.path, *(path in files for files in hinted), posixpath.dirname(path) == folder

        holding = sorted(self._holding[changed])
        related = [path for path in holding if any(relation(path))] if len(holding) > COMMON else holding
        related.sort(key=lambda path: (relation(path), len(posixpath.commonprefix([path, folder]))), reverse=True)
        groups: dict[Role, list[str]] = {"caller": [], "test": [], "doc": []}
        for path in related[:MOST_FILES_READ]:
            if not paths.is_installed(path) and not paths.of_kind("generated")(path):
                groups[_role(path)].append(path)
        return _in_turn(groups.values())[:most]

    @cached_property
    def _contents(self) -> dict[str, bytes]:
        contents = self.files.contents(list({path for nearest in self._nearest.values() for path in nearest}))
        return {path: content for path, content in contents.items() if len(content) <= functions.LARGEST_FILE}

    def _in_source(self, changed: Changed, path: str, content: bytes) -> Iterator[Place]:
        if path not in self._sources:
            self._sources[path] = paths.parse(path, content)
        lines = content.split(b"\n")
        without_tests = registry.of_source(path).split_tests(content)[0]
        for kind, offset, line, within in references.to(changed.word, self._sources[path]):
            is_own = path == changed.path and within == changed.function.label and changed.how != "removed"
            if is_own or (kind == "import" and changed.how != "removed"):
                continue
            if kind == "mention" and changed.function.is_constructor:  # It is mostly a declared type.
                continue
            role = "test" if without_tests[offset] != content[offset] else _role(path)
            if kind == "definition":
                if role == "test" or changed.function.is_constructor:
                    continue
                role = "namesake"
            code = lines[line - 1].decode(errors="replace")
            yield Place(role, path, line, within, _shown(code), is_call=kind in ("call", "definition"))


def _hints(changed: Changed) -> list[str]:
    """Return the words that a file is likely to have if it uses this function, and not another of its name."""
    path = PurePosixPath(changed.path)
    return [word for word in (changed.function.owner, path.stem, path.parent.name) if word.isidentifier()][:2]


def _role(path: str) -> Role:
    if paths.is_prose(path):
        return "doc"
    return "test" if paths.is_test(path) else "caller"


def _in_prose(changed: Changed, path: str, content: bytes) -> Iterator[Place]:
    """A name that is also a plain word counts only where it is written as code, and a method's only with its type."""
    word = re.escape(changed.word)
    if not re.fullmatch("[A-Z]?[a-z]+", changed.word):
        pattern = re.compile(rf"(?<!\w){word}(?!\w)")
    elif changed.function.owner and not changed.function.is_constructor:
        pattern = re.compile(rf"(?i)\b{changed.function.owner}[.:#]+{word}\b")
    else:
        pattern = re.compile(rf"\b{word}\(|[`.]{word}`")
    for number, line in enumerate(text.decode(content).split("\n"), 1):
        if pattern.search(line):
            yield Place("doc", path, number, "", _shown(line))


def _shown(code: str) -> str:
    return text.escaped(text.one_line(scrub(code[:2000]), 140))
