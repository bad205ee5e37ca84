"""Finds the named functions of a source file, and the places where it writes a name. No name is resolved."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from tree_sitter import Node

from dietrich_adapters.ecosystems.code import syntax
from dietrich_adapters.ecosystems.code.syntax import Source, field, is_a

Kind = Literal["call", "mention", "import", "definition", "supertype"]
LONGEST_OUTER_FUNCTION = 200
_FUNCTION = rf"(?!generic_|template_)({syntax.FUNCTION})|(constructor|init)_declaration"
_SIGNATURE = rf"{_FUNCTION}|function_declarator|\w*(method|function)_(signature\w*|elem)"
_TYPE = (
    r"class|module|(abstract_)?(class|interface|enum|struct|trait|impl|object|record|protocol)"
    r"_(definition|declaration|item|specifier)"
)
_CALL = r"\w*call(_expression)?|\w*invocation\w*"
_IMPORT = rf"{syntax.IMPORT}|namespace_use_declaration"
_AFTER_A_CALLED_NAME = re.compile(rb"((::)?<[\w\s,.<>]{0,80}>|\?\.)?[ \t]*\(|\.new\b")
_CALLED_THROUGH_ITS_TYPE = re.compile(r"__[a-z]+__|__construct|constructor|initialize|init")
_CALLED_THROUGH_ITS_FILE = "exports"
_WORD = re.compile(r"\w+[?!]?")
_TITLE = re.compile(r"""[\w.]+[( ]\s*((["'`]).{1,100}?\2)""")


class Function(NamedTuple):
    owner: str
    """The type that it belongs to, if any."""
    name: str
    lines: range

    @property
    def label(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name

    @property
    def hides_its_locals(self) -> bool:
        """A local function is reached through the one around it, unless that is so long that it serves as a module."""
        return len(self.lines) <= LONGEST_OUTER_FUNCTION

    @property
    def is_constructor(self) -> bool:
        return bool(self.owner) and (self.name == self.owner or bool(_CALLED_THROUGH_ITS_TYPE.fullmatch(self.name)))

    @property
    def is_named_by_its_callers(self) -> bool:
        """Whoever imports a file's only export may give it any name."""
        return self.name == _CALLED_THROUGH_ITS_FILE

    def called_as(self, path: str) -> str:
        """Return the word that its callers write. For a constructor, that is the name of its type."""
        if self.is_named_by_its_callers:  # Most call `to-cents.js` toCents.
            first, *rest = re.split(r"\W+", PurePosixPath(path).stem)
            return first + "".join(map(str.capitalize, rest)) or self.name
        return self.owner if self.is_constructor else self.name


class Reference(NamedTuple):
    kind: Kind
    offset: int
    line: int
    within: str
    """The function, the test or the type that holds it."""


def functions(source: Source) -> list[Function]:
    """Return the functions that have a name. Each comes before those inside it."""
    return list(filter(None, (_function(source, node) for node in source.find(_FUNCTION))))


def to(name: str, source: Source) -> Iterator[Reference]:
    """Yield each place where the code has this name. Comments and strings do not count."""
    for found in re.finditer(rb"(?<!\w)%b(?!\w)" % re.escape(name.encode()), source.content):
        node = source.root.named_descendant_for_byte_range(*found.span())
        if node and is_a(node, syntax.NAME) and node.byte_range == found.span():
            yield Reference(_kind(source, node), node.start_byte, syntax.lines(node).start, _holder(source, node))


def _function(source: Source, node: "Node") -> Function | None:
    if is_a(node, "lambda(_literal)?|do_block"):
        return None
    # The name may be qualified, as in `Till::total` or `till.total`.
    if not (words := _WORD.findall(source.name(node).partition("(")[0])):
        return None
    return Function(words[-2] if words[1:] else _owner(source, node), words[-1], syntax.lines(node))


def _owner(source: Source, node: "Node") -> str:
    if receiver := field(node, "receiver"):
        return next((source.text(part) for part in syntax.walk(receiver) if is_a(part, "type_identifier")), "")
    for outer in syntax.ancestors(node):
        if is_a(outer, _TYPE) and (name := _WORD.search(source.text(field(outer, "name", "type")))):
            return name[0]
    return ""


def _kind(source: Source, name: "Node") -> Kind:
    if any(is_a(outer, _IMPORT) for outer in syntax.ancestors(name)):
        return "import"
    whole = name  # It becomes the name with all that qualifies it.
    while whole.parent and whole.parent.end_byte == name.end_byte:
        whole = whole.parent
    outer = whole.parent
    if outer and field(outer, "name", "declarator", "left", "key", "property") == whole:
        is_given_a_function = is_a(syntax.parts(outer)[-1], _FUNCTION) and not is_a(outer, _CALL)
        if is_given_a_function or is_a(outer, f"{_SIGNATURE}|{_TYPE}"):
            return "definition"
    is_method = name.parent is not None and field(name.parent, "method") == name
    if is_method or _AFTER_A_CALLED_NAME.match(source.content, name.end_byte):
        return "call"
    bodies = (field(outer, "body") for outer in syntax.ancestors(name) if is_a(outer, _TYPE))
    return "supertype" if any(name.end_byte <= body.start_byte for body in bodies if body) else "mention"


def _holder(source: Source, node: "Node") -> str:
    """A test in the style of `it("adds", ...)` goes by its title."""
    around = [outer for outer in syntax.ancestors(node) if is_a(outer, f"{_FUNCTION}|block")]
    if named := list(filter(None, (_function(source, outer) for outer in around if is_a(outer, _FUNCTION)))):
        return next((function for function in reversed(named) if function.hides_its_locals), named[0]).label
    for outer in around:
        call = next((ancestor for ancestor in syntax.ancestors(outer) if is_a(ancestor, _CALL)), None)
        if title := _TITLE.match(source.text(call)[:200]):
            return title[1]
    return _owner(source, node)
