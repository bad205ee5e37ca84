"""Tells from its path what a file is for, by common conventions and by those of every ecosystem."""

import re
from collections.abc import Callable
from functools import cache

from dietrich_adapters.ecosystems.code import syntax
from dietrich_adapters.ecosystems.code.syntax import Parser, Source
from dietrich_adapters.ecosystems.files import FileKinds, TreeFiles, in_test_folder, matcher, name_of
from dietrich_adapters.ecosystems.protocol import Language
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS, of_source

_COMMON = FileKinds(
    lock_files="flake.lock",
    test_support="*.snap *.golden",
    test_settings=".env.test* {J,j}ustfile Taskfile.{yml,yaml}",
    version_stamps="{VERSION,version.txt}",
    tooling="*.{config,conf,setup}.*",
    litter=".DS_Store .aider.* !.aider.conf.yml **/.claude/settings.local.json **/.claude/*.lock",
    never_carried=".*_cache/",
)
_TEST_NAME = re.compile(r"[._-](test|spec)\.\w+$")
_SAMPLE_FOLDER = re.compile(
    r"(?i)(^|/)[._]*([\w-]+[-_])?(fixtures?|test[-_]?(data|cases|files)|corpus|snippets?|regression-inputs)_*/"
)
_SAMPLE_IN_DOCS = re.compile(r"(docs?|examples?|bench(es|marks?)?)/(.*[/_-])?(data/|(bad|broken|invalid)[/_.-])")
_SAMPLE_AMONG_TESTS = re.compile(
    r"(?i)(^|/)_*(data|files|samples?|examples?|cases|inputs?|resources|projects?)_*/|broken|invalid|malformed|syntax"
)
_TEMPLATE = re.compile(
    r"(?i)\{\{|\{%|(^|/)[._]*([\w-]+[-_])?(templates?|tmpl|tpl|skeletons?|blueprints?/[^/]+/files|boilerplates?)_*/"
    r"|(^|/)(template-[^/]+|archetype-resources)/|[._-](template|tmpl|tpl|j2|jinja2?|erb|in)\.\w+$"
)
_PROSE = re.compile(
    r"\.(md|rst|adoc)$|^docs?/.*\.(txt|png|jpe?g|svg|gif|html)$"
    r"|(^|/)(\.gitignore|(README|LICEN[CS]E|CHANGELOG|AUTHORS|NOTICE)(\.txt)?)$"
)


def globs(kind: str) -> list[str]:
    """Return the globs of all ecosystems for one field of `FileKinds`."""
    kinds = [_COMMON, *(ecosystem.files for ecosystem in ECOSYSTEMS)]
    return [glob for files in kinds for glob in getattr(files, kind).split()]


@cache
def of_kind(kind: str) -> Callable[[str], bool]:
    """Return a test for paths, for one field of `FileKinds`."""
    return matcher(" ".join(globs(kind)))


def manifests_in(files: TreeFiles) -> list[str]:
    """Return the files that mark a project's folder, in any ecosystem."""
    return files.named(*globs("manifests"), *globs("package_lists"))


def _language_of(path: str) -> Language:
    """A file whose suffix does not tell has the name and the parser of its ecosystem's first language."""
    languages = of_source(path).languages
    if by_suffix := languages.get(path.rpartition(".")[2]):
        return by_suffix
    first = next(iter(languages.values()), Language(""))
    return Language(first.name, parser=first.parser)


def language(path: str) -> str | None:
    return _language_of(path).name or None


def parser(path: str) -> Parser | None:
    return _language_of(path).parser


def compile_error(path: str) -> str:
    return _language_of(path).compile_error


def is_native(path: str) -> bool:
    """Tell whether the file has any effect only after a build, which a test command may leave out."""
    return bool(compile_error(path))


def has_grammar(path: str) -> bool:
    return bool(_language_of(path).syntax)


def parse(path: str, content: bytes) -> Source:
    """Parse a source file.

    A language with no grammar here gets JavaScript's, after its comments have been blanked. The parser recovers from
    errors, and most languages write literals and comparisons alike.
    """
    if grammar := _language_of(path).syntax:
        return syntax.parse(content, grammar)
    return parse(".js", _without_comments(path, content))


def _without_comments(path: str, content: bytes) -> bytes:
    from pygments.lexers import find_lexer_class_for_filename
    from pygments.token import Comment, is_token_subtype

    if not (lexer := find_lexer_class_for_filename(name_of(path))):
        return content
    tokens = lexer().get_tokens_unprocessed(content.decode("latin-1"))  # Latin-1 keeps every byte as it is.
    return "".join(
        re.sub(".", " ", text) if is_token_subtype(kind, Comment) else text for _, kind, text in tokens
    ).encode("latin-1")


def is_test(path: str) -> bool:
    """Tell whether the file holds tests, or data or code that exists for them."""
    return is_test_code(path) or in_test_folder(path) or of_kind("test_support")(path)


def is_test_code(path: str) -> bool:
    """Tell whether the file is named like one that holds tests."""
    return bool(_TEST_NAME.search(path)) or of_kind("tests")(path)


def is_sample(path: str) -> bool:
    """Tell whether the file may be a sample for a test or the docs, which is sometimes broken on purpose."""
    if _SAMPLE_FOLDER.search(path) or _SAMPLE_IN_DOCS.match(path):
        return True
    return is_test(path) and not (language(path) and is_test_code(path) and not _SAMPLE_AMONG_TESTS.search(path))


def is_template(path: str) -> bool:
    return bool(_TEMPLATE.search(path))


def is_product(path: str) -> bool:
    """Tell whether the file is neither a test, nor a benchmark, an example or documentation."""
    return not is_test(path) and not re.match(r"(bench(es|marks?)?|docs?|examples?)/", path)


def is_installed(path: str) -> bool:
    """Tell whether the file lies among installed packages or in a cache, which some projects commit."""
    return of_kind("never_carried")(path)


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


def is_lock_file(path: str) -> bool:
    return of_kind("lock_files")(path)
