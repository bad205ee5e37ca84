"""Swaps the test settings of a pom.xml, and leaves its dependencies as they are."""

import re
from html.entities import name2codepoint
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

_TEST_SECTION = re.compile(r"(\{.*\})?(build|profiles|modules)")
_TEST_PROPERTY = re.compile(r"(?i)(\{.*\})?[\w.]*(skip|test|surefire|groups)[\w.]*(?<!version)")


def with_tests_of(source: bytes, tests: bytes) -> bytes:
    try:
        ours = ElementTree.fromstring(_with_numeric_entities(source))
        theirs = ElementTree.fromstring(_with_numeric_entities(tests))
    except (ElementTree.ParseError, ValueError, LookupError):
        return tests  # Maven may read more than this parser, so the whole file counts as test settings.
    namespace = ours.tag.removesuffix("project")
    ElementTree.register_namespace("", namespace.strip("{}"))
    if ours.find("{*}properties") is None:
        ElementTree.SubElement(ours, f"{namespace}properties")
    before = ElementTree.tostring(ours)
    _replace_children(ours, theirs, _TEST_SECTION)
    _replace_children(ours.findall("{*}properties")[0], theirs.find("{*}properties"), _TEST_PROPERTY)
    after = ElementTree.tostring(ours)
    return source if after == before else after


def _with_numeric_entities(pom: bytes) -> bytes:
    """Maven also knows HTML's entities, such as `&oslash;`."""
    return re.sub(rb"&(?!apos;)(\w+);", lambda name: b"&#%d;" % name2codepoint[name[1].decode()], pom)


def _replace_children(ours: Element, theirs: Element | None, tags: re.Pattern[str]) -> None:
    """Give `ours` the children of `theirs` that have these tags, unless they are the same but for their layout."""

    def contents(children: list[Element]) -> list[object]:
        elements = [element for child in children for element in child.iter()]
        return [(element.tag, element.attrib, (element.text or "").strip(), len(element)) for element in elements]

    old = [child for child in ours if tags.fullmatch(child.tag)]
    new = [] if theirs is None else [child for child in theirs if tags.fullmatch(child.tag)]
    if contents(old) != contents(new):
        ours[:] = [*(child for child in ours if child not in old), *new]
