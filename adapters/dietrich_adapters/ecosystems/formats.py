"""Finds syntax errors in JSON, TOML, YAML and XML. Their grammars are small and fixed, so no other tool is asked."""

import json
import re
from collections.abc import Callable
from xml.parsers import expat

import tomli  # Unlike the standard library, it reads TOML 1.1.

from dietrich_adapters.ecosystems.code.syntax import Fault
from dietrich_adapters.ecosystems.files import matcher

_STRICT_JSON = "{package,package-lock,npm-shrinkwrap,composer}.json *.ipynb"
_JSON_WITH_COMMENTS = (
    "*.jsonc {ts,js}config*.json tsconfig*/*.json typescript-config/*.json .*.json .*/**.json "
    "{devcontainer*,tslint,tsdoc,typedoc,deno,turbo,biome,nx,project,angular,rush,api-extractor*,cspell,dprint,knip,"
    "wrangler,pyrightconfig,appsettings*,launchSettings,global,settings,keybindings,*language-configuration,*theme}.json"
)
_JSON5 = "{.babelrc,babel.config,renovate,.renovaterc}.json"
_STRING = r'("(?:[^"\\\n]|\\.)*+")'
_COMMENT = re.compile(rf"{_STRING}|//.*|/\*(?s:.*?)(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*[]}}])")
_NOT_SPACE = re.compile(r"\S")
_LAXER_IN_YAML_1_2 = re.compile(r"^%|[^\t]\t|^\t\s*(#|$)|(^|[\s\[,{])([&*][\w-]*[^\s,\[\]{}a-zA-Z\d_-]|[:?]\S)")
"""It finds directives, tabs that do not indent, anchors with unusual names, and values that start with : or ?."""


def _json(path: str, text: str) -> Fault | None:
    is_strict = matcher(_STRICT_JSON)(path)
    if not (fault := _json_values(text, only_one=is_strict)) or is_strict:
        return fault
    without_comments = _blanked(_COMMENT, text)
    lenient_fault = _json_values(_blanked(_TRAILING_COMMA, without_comments))
    if matcher(_JSON5)(path):
        return lenient_fault and lenient_fault._replace(is_certain=False)
    if matcher(_JSON_WITH_COMMENTS)(path):
        return lenient_fault
    # Only the program that reads the file knows whether it may have comments.
    return lenient_fault or fault._replace(is_certain=without_comments == text)


def _json_values(text: str, only_one: bool = False) -> Fault | None:
    """JSON Lines are often kept in a file that ends in .json."""
    decoder = json.JSONDecoder(parse_int=str)
    end = 0
    try:
        if only_one:
            decoder.decode(text)
        while not only_one and (start := _NOT_SPACE.search(text, end)):
            if end and start[0] not in "[{" and "\n" not in text[end : start.start()]:
                raise json.JSONDecodeError("Extra data", text, start.start())
            _, end = decoder.raw_decode(text, start.start())
    except json.JSONDecodeError as error:
        return Fault(error.lineno, error.msg.removesuffix(" at"), is_certain=True)
    return None


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)


def _toml(path: str, text: str) -> Fault | None:
    try:
        tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        return Fault(error.lineno, error.msg, is_certain=True)
    return None


def _yaml(path: str, text: str) -> Fault | None:
    """No value is built, so tags and aliases need no meaning. PyYAML follows YAML 1.1, which allows less than 1.2."""
    import yaml

    try:
        for _ in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            pass
    except yaml.MarkedYAMLError as error:
        at = error.problem_mark.line
        line = "".join(text.split("\n")[at : at + 1])
        return Fault(at + 1, error.problem, is_certain=not _LAXER_IN_YAML_1_2.search(line))
    except yaml.YAMLError as error:
        return Fault(1, str(error))
    return None


def _xml(path: str, text: str) -> Fault | None:
    parser = expat.ParserCreate()
    parser.UseForeignDTD(True)  # A file that includes this one may define its entities.
    parser.DefaultHandler = lambda data: None  # With a handler, no entity is expanded.
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        message = expat.ErrorString(error.code)
        # A part of a document may have several elements at its top, and XML 1.1 allows more characters.
        may_be_right = message in (expat.errors.XML_ERROR_JUNK_AFTER_DOC_ELEMENT, expat.errors.XML_ERROR_BAD_CHAR_REF)
        return Fault(error.lineno, message, is_certain=not may_be_right and text.lstrip().startswith("<"))
    return None


_BY_SUFFIX: dict[str, Callable[[str, str], Fault | None]] = {
    **dict.fromkeys(["json", "jsonc", "jsonl", "ndjson", "ipynb", "geojson", "webmanifest"], _json),
    "toml": _toml,
    **dict.fromkeys(["yaml", "yml"], _yaml),
    **dict.fromkeys(["xml", "xsd", "xsl", "xslt", "svg", "xaml", "resx", "csproj", "fsproj", "vcxproj"], _xml),
}


def is_known(path: str) -> bool:
    return path.rpartition(".")[2] in _BY_SUFFIX


def fault_in(path: str, text: str) -> Fault | None:
    try:
        return _BY_SUFFIX[path.rpartition(".")[2]](path, text)
    except RecursionError:
        return Fault(1, "it is nested too deeply")
