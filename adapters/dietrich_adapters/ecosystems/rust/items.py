"""Reads the items of a Rust file: its test modules, test functions, doc tests and comparisons."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from dietrich_adapters.ecosystems.code.syntax import COMMENT, Source, Syntax, blanked, field, is_a, lines, parts, walk

SYNTAX = Syntax(
    "tree_sitter_rust", arms="match_arm", wrappers="Ok Some String from to_string to_owned into vec HashMap"
)
_TEST = re.compile(r"#\[(\w+::)?test\]")
_ONLY_UNDER_TEST = re.compile(r"#\[cfg\((all\()?test\b")
# The function stays, because a crate may forbid the unused imports that its removal would leave.
_NO_TEST = b"#[cfg(test)] #[allow(unused)]"
_HARMLESS_IMPORT = re.compile(rb"use (super|crate)::(?!.* as ).*|;")


class Item(NamedTuple):
    node: "Node"
    attributes: "list[Node]"
    docs: "list[Node]"

    @property
    def span(self) -> tuple[int, int]:
        first = self.attributes[0] if self.attributes else self.node
        return first.start_byte, self.node.end_byte

    @property
    def is_in_macro(self) -> bool:
        return self.node.type == "token_tree"

    def text(self, content: bytes) -> bytes:
        return content[slice(*self.span)]


def parse(content: bytes) -> Source:
    return Source(content, SYNTAX)


def _items_in(source: Source, container: "Node") -> Iterator[Item]:
    """In the syntax tree, an item's attributes and doc comments are its earlier siblings."""
    attributes: list[Node] = []
    docs: list[Node] = []
    for node in container.named_children:
        if node.type == "attribute_item":
            attributes.append(node)
        elif source.text(node).startswith("///"):
            docs.append(node)
        elif not is_a(node, COMMENT):
            yield Item(node, attributes, docs)
            attributes = []
            docs = []


def _all_items(source: Source) -> list[Item]:
    containers = source.find("source_file|declaration_list|block|ERROR")
    items = [item for container in containers for item in _items_in(source, container)]
    return sorted(items, key=lambda item: item.span[0])


def tests_in(source: Source) -> list[Item]:
    """Return the test modules, and the tests outside them. Any other item that exists only under test is source."""
    found: list[Item] = []
    for item in sorted([*_all_items(source), *_tests_in_macros(source)], key=lambda item: item.span[0]):
        pattern = _ONLY_UNDER_TEST if item.node.type == "mod_item" else _TEST
        is_test = item.is_in_macro or any(pattern.match(source.text(attribute)) for attribute in item.attributes)
        if is_test and not (found and item.span[0] < found[-1].span[1]):
            found.append(item)
    return found


def _tests_in_macros(source: Source) -> Iterator[Item]:
    """The grammar sees only tokens in a macro. A test there reaches from its attributes to the next braces."""
    if b"test]" not in source.content:
        return
    for tree in source.find("token_tree|token_repetition"):
        attributes: list[Node] = []
        for token in tree.children:
            text = source.text(token)
            if text == "#" or (attributes and text.startswith("[")):
                attributes.append(token)
            elif text.startswith(("{", ";")):
                if _TEST.search("".join(map(source.text, attributes))):
                    yield Item(token, attributes, [])
                attributes = []


def split_tests(content: bytes) -> tuple[bytes, bytes]:
    """Return the source and the tests. The name of a macro before braces is blanked, so that its body is parsed."""
    source = parse(content)
    tests = tests_in(source)
    macros = [(node.start_byte, parts(node)[-1].start_byte) for node in source.find("macro_invocation")]
    names = [(start, end) for start, end in macros if content.startswith(b"{", end)]
    return blanked(content, [*names, *(test.span for test in tests)]), b"\n".join(test.text(content) for test in tests)


def _fixed_places(source: Source) -> dict[tuple[str, int], slice]:
    """Find the tests that cannot be moved: doc comments, and tests in macros. Each has its name and a number."""
    named = [
        (source.text(field(item.node, "name")), slice(item.docs[0].start_byte, item.docs[-1].end_byte))
        for item in _all_items(source)
        if item.docs and field(item.node, "name")
    ]
    for test in (test for test in tests_in(source) if test.is_in_macro):
        named.append((str(re.findall(rb"fn\s+([$\w]+)", test.text(source.content))[:1]), slice(*test.span)))
    seen = Counter[str]()
    found = {}
    for name, place in sorted(named, key=lambda pair: pair[1].start):
        seen[name] += 1  # Two types may each have a `new`.
        found[name, seen[name]] = place
    return found


def _examples(text: bytes) -> list[bytes]:
    return text.split(b"```")[1::2]


def with_tests_of(source: bytes, tests: bytes) -> bytes:
    theirs = parse(tests)
    wanted = [item.text(tests) for item in tests_in(theirs) if not item.is_in_macro]
    present = [item for item in tests_in(parse(source)) if not item.is_in_macro]
    if [item.text(source) for item in present] != wanted:
        for start, end in (item.span for item in reversed(present)):
            source = source[:start] + source[end:]
        source += b"".join(b"\n%s\n" % text for text in wanted)
    their_texts = {key: tests[place] for key, place in _fixed_places(theirs).items()}
    for key, place in reversed(_fixed_places(parse(source)).items()):
        text = their_texts.get(key, b"")
        if text.startswith(b"#") or _examples(text) not in ([], _examples(source[place])):
            source = source[: place.start] + text + source[place.stop :]
    return source


def _test_code(content: bytes) -> Iterator[tuple[Item, bytes]]:
    """Yield each test and each helper in a test module, with its text free of comments and layout."""
    source = parse(content)
    code = source.without_prose()
    for test in tests_in(source):
        is_plain_module = [source.text(attribute) for attribute in test.attributes] == ["#[cfg(test)]"]
        body = field(test.node, "body") if is_plain_module else None
        for item in _items_in(source, body) if body else [test]:
            text = b" ".join(item.text(code).split())
            if not _HARMLESS_IMPORT.fullmatch(text):
                yield item, text


def without_added_tests(versions: list[tuple[bytes, bytes]]) -> list[bytes] | None:
    """Every old test must still be there word for word, in any file, and all that is new must be a test too."""
    old = Counter(text for content, _ in versions for _, text in _test_code(content))
    results = []
    for _, content in versions:
        for item, text in reversed(list(_test_code(content))):
            if old[text]:
                old[text] -= 1
            elif b"#[test]" in text:
                start, end = item.span
                content = content[:start] + content[start:end].replace(b"#[test]", _NO_TEST) + content[end:]
            else:
                return None
        results.append(content)
    old_examples = Counter(text for content, _ in versions for text in _examples(content))
    new_examples = Counter(text for _, content in versions for text in _examples(content))
    return results if not old.total() and old_examples <= new_examples else None


def narrowed_comparisons(source: Source, old: bytes) -> Iterator[range]:
    """Find each `impl PartialEq` that replaces a derived one, and leaves out a field that the struct still has."""
    for impl in source.find("impl_item"):
        if source.text(field(impl, "trait")) != "PartialEq":
            continue
        struct = source.text(field(impl, "type"))
        kept = _fields(parse(old), struct, deriving="PartialEq") & _fields(source, struct)
        mentioned = {source.text(node) for node in walk(impl) if node.type == "field_identifier"}
        callees = [source.text(parts(node)[0]) for node in walk(impl) if node.type == "call_expression"]
        delegates = any(re.fullmatch(r"self\.\w+", callee) for callee in callees)
        if kept - mentioned and not delegates:
            yield lines(impl)


def _fields(source: Source, struct: str, deriving: str = "") -> set[str]:
    return {
        source.name(node)
        for item in _all_items(source)
        if item.node.type == "struct_item" and source.name(item.node) == struct
        if deriving in "".join(map(source.text, item.attributes))
        for node in walk(item.node)
        if node.type == "field_declaration"
    }
