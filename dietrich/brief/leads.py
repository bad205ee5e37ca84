"""Finds the names, messages and traceback frames of a task in the repository, and the tests beside them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from dietrich.suites.survey import Survey
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.code import syntax
from dietrich_adapters.ecosystems.files import name_of

MOST_TERMS = 8
MOST_FILES = 4
MOST_LINES = 12
MOST_PARSED = 30
MOST_READ = 200
LARGEST_FILE = 2_000_000
_PATH = re.compile(r"(?<![\w./-])([\w./-]+\.[A-Za-z]\w*)(?:(?::|\", line )(\d+))?")
_NAME = re.compile(r"\b(?:\w*(?:_[A-Za-z]|[a-z][A-Z])\w*|\w{3,}(?=\())")
_QUOTED = re.compile(r"(?<![\w`])([`'\"])([^`'\"\n]{3,100})\1(?![\w`])")
_ERROR = re.compile(r"(?i)(?:error|exception|panic): (.+)")
_FIXED_WORDS = re.compile(r"[A-Za-z]+(?: [A-Za-z]+){2,12}")
_PART = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")


class Definition(NamedTuple):
    name: str
    path: str
    lines: range
    is_top_level: bool


class Term(NamedTuple):
    words: str
    defined: list[str]
    occurs: list[str]
    """The files that hold it elsewhere, with the lines if there are few."""


@dataclass(frozen=True)
class Leads:
    survey: Survey
    task: str

    @cached_property
    def frames(self) -> list[str]:
        """The lines that the task names, each with the definition that it lies in."""
        found = []
        for path, line in self._mentioned:
            around = [name for name, file, lines, _ in self._definitions if file == path and line in lines]
            if line:
                found.append(f"{path}:{line}" + (f" in `{around[-1]}`" if around else ""))
        return found[:MOST_TERMS]

    @cached_property
    def terms(self) -> list[Term]:
        """What the task writes like code. Only if that finds nothing are its plain words tried."""
        found = [term for term in self._look_up(self._literals) if term.defined or _is_rare(term)]
        if not found and not self._mentioned:
            found = [term for term in self._look_up(self._plain_names) if len(term.defined) == 1 and _is_rare(term)]
        return found[:MOST_TERMS]

    @cached_property
    def files(self) -> list[str]:
        """The files that the task most likely concerns."""
        defining = [place.rpartition(":")[0] for term in self.terms for place in term.defined]
        found = [*(path for path, _ in self._mentioned), *defining]
        return list(dict.fromkeys(found if found or self.terms else self._named_after_a_word))

    @cached_property
    def tests(self) -> list[str]:
        """The test files that are named after those files."""
        stems = {PurePosixPath(path).stem for path in self.files[:MOST_TERMS] if not paths.is_test(path)}
        named = re.compile(rf"(?<![a-z])({'|'.join(map(re.escape, stems))})(?![a-z0-9])[^/]*$")
        return list(filter(named.search, self.survey.test_files))[:MOST_FILES] if stems else []

    @cached_property
    def _prose(self) -> str:
        """The task without its paths."""
        return re.sub(r"(?<![\w./-])[\w.-]*/[\w./-]*\.\w+|\0", " ", self.task)

    @cached_property
    def _named_after_a_word(self) -> list[str]:
        stems = {word.removesuffix("s") for word in re.findall(r"\w{4,}", self._prose.lower())}
        named = [
            path for path in self.survey.code if name_of(path).rsplit(".", 1)[0].lower().removesuffix("s") in stems
        ]
        return list(filter(paths.is_product, named))[:MOST_FILES]

    @cached_property
    def _mentioned(self) -> list[tuple[str, int]]:
        """A path in a traceback starts at another machine's root, so only its end can match."""
        known = self.survey.tree.paths
        found = []
        for written, line in list(dict.fromkeys(_PATH.findall(self.task)))[:40]:
            parts = written.split("/")[-20:]
            ends = ["/".join(parts[start:]) for start in range(len(parts))]
            ending = "/" + "/".join(parts[-2:])
            below = [path for path in known.containing(ending) if path.endswith(ending)]
            if matches := [end for end in ends if end in known][:1] or (below if len(below) == 1 else []):
                found.append((matches[0], int(line[:9] or 0)))
        return list(dict.fromkeys(found))

    @cached_property
    def _literals(self) -> list[str]:
        """What the task quotes or writes like code, and the parts of its error messages that hold no values."""
        messages = [part for message in _ERROR.findall(self._prose) for part in _FIXED_WORDS.findall(message)]
        found = [*names_in(self._prose), *messages]
        distinct = [literal for literal in dict.fromkeys(found) if len(literal) > 2]
        return [literal for literal in distinct if not literal.endswith(("Error", "Exception"))][:20]

    @cached_property
    def _plain_names(self) -> list[str]:
        """The source's top-level names that consist of the task's words, as `isNumber` does of "numbers"."""
        parts = _parts(self._prose)
        own = [found for found in self._definitions if found.is_top_level and paths.is_product(found.path)]
        names = {found.name for found in own if _parts(found.name) and _parts(found.name) <= parts}
        return sorted(names, key=lambda name: (-len(name), name))[:3]

    @cached_property
    def _likely_files(self) -> list[str]:
        return list(dict.fromkeys([*(path for path, _ in self._mentioned), *self._named_after_a_word]))

    @cached_property
    def _definitions(self) -> list[Definition]:
        product = list(filter(paths.is_product, self.survey.code)) if self.survey.is_searchable else []
        all_if_few = product if len(product) <= MOST_PARSED else []
        files = dict.fromkeys([*self._likely_files, *self._search(self._literals), *all_if_few])
        contents = self._read(list(filter(paths.language, files))[:MOST_PARSED])
        return [definition for path, content in contents.items() for definition in _definitions_in(path, content)]

    def _look_up(self, wanted: list[str]) -> list[Term]:
        contents = self._read([*self._likely_files, *self._search(wanted)][:MOST_READ]) if wanted else {}
        return [self._term(words, contents) for words in wanted]

    def _search(self, strings: list[str]) -> list[str]:
        """Return the files that hold any of the strings: source first, then tests, then the rest."""
        if not self.survey.is_searchable:
            return []
        found = [path for path in self.survey.tree.grep(strings, whole_words=True) if not paths.is_installed(path)]
        return sorted(found, key=lambda path: (not paths.language(path), not paths.is_product(path)))

    def _read(self, files: list[str]) -> dict[str, bytes]:
        contents = self.survey.tree.contents(list(dict.fromkeys(files)))
        return {path: content for path, content in contents.items() if len(content) <= LARGEST_FILE}

    def _term(self, words: str, contents: dict[str, bytes]) -> Term:
        defined = [(path, lines[0]) for name, path, lines, _ in self._definitions if name == words]
        wanted = words.encode(errors="replace")
        whole = re.compile(rb"(?<!\w)%b(?!\w)" % re.escape(wanted))
        lines = defaultdict(list)
        for path, content in contents.items():
            if wanted not in content:
                continue
            for number, line in enumerate(content.split(b"\n"), 1):
                if wanted in line and whole.search(line) and (path, number) not in defined:
                    lines[path].append(str(number))
        are_few = sum(map(len, lines.values())) <= MOST_LINES
        occurs = [f"{path}:{','.join(numbers)}" if are_few else path for path, numbers in lines.items()]
        return Term(words, [f"{path}:{line}" for path, line in defined], occurs)


def names_in(words: str) -> list[str]:
    """Return what a text quotes, or writes like a name in code."""
    return [*(quoted.strip().removesuffix("()") for _, quoted in _QUOTED.findall(words)), *_NAME.findall(words)]


def _is_rare(term: Term) -> bool:
    return bool(term.defined or term.occurs) and len(term.occurs) <= 2 * MOST_FILES


def _parts(words: str) -> set[str]:
    return {part.lower().removesuffix("s") for part in _PART.findall(words)}


def _definitions_in(path: str, content: bytes) -> Iterator[Definition]:
    """Local variables and fields are left out."""
    source = paths.parse(path, content)
    for node in source.find(syntax.DEFINITION):
        name = source.name(node)
        is_local = any(syntax.is_a(outer, syntax.FUNCTION) for outer in syntax.ancestors(node))
        is_minor = is_local or syntax.is_a(node, "field_declaration")
        if name.isidentifier() and (syntax.is_a(node, syntax.FUNCTION) or not is_minor):
            is_inner = any(outer.parent and syntax.is_a(outer, syntax.DEFINITION) for outer in syntax.ancestors(node))
            yield Definition(name, path, syntax.lines(node), not is_inner)
