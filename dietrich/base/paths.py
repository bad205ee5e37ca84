"""What a path is for, judged by its name."""

import re
from collections.abc import Callable, Iterable, Sequence

LANGUAGES = {
    "py": "Python", "pyi": "Python", "js": "JavaScript", "cjs": "JavaScript", "mjs": "JavaScript", "jsx": "JavaScript",
    "ts": "TypeScript", "cts": "TypeScript", "mts": "TypeScript", "tsx": "TypeScript", "go": "Go", "rs": "Rust",
    "java": "Java", "kt": "Kotlin", "scala": "Scala", "rb": "Ruby", "php": "PHP", "cs": "C#", "swift": "Swift",
    "c": "C", "h": "C", "cc": "C++", "cpp": "C++", "hpp": "C++", "sh": "Shell", "pl": "Perl", "pm": "Perl",
    "ex": "Elixir", "exs": "Elixir", "hs": "Haskell", "lua": "Lua", "dart": "Dart", "vue": "Vue", "sql": "SQL",
}  # fmt: skip

NOTES = ".dietrich-notes"
"""In an agent's checkout: the pages of Dietrich's memory."""
AGENT_SETTINGS = (
    f"{NOTES}/", ".claude/", ".codex/", ".agents/", ".gemini/", ".qwen/", ".opencode/", ".hermes/", ".cursor/",
    ".mcp.json", "opencode.json*", ".aider*", ".cursorrules", ".hermes.md",
    ".github/copilot*", ".github/hooks/", ".github/mcp.json",
    "AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md", "QWEN.md",
)  # fmt: skip
_TEST_NAME = re.compile(
    r"test_.*\.(py|rb|sh|c|cpp)|tests?\.(py|rs|sh|[cm]?[jt]s)|test-.*\.[cm]?js"
    r"|.*([._-](test|spec)\.\w+|_tests\.(py|rs)|(Tests?|IT|Spec)\.(java|kt|scala|cs|php|swift)|\.bats)",
    re.DOTALL,
)
_TEST_SUPPORT = re.compile(
    r"(^|/)(tests?|specs?|e2e|test[-_]?(data|utils?|helpers?|support)|[\w-]+[-_]tests|"
    r"__(tests|mocks|snapshots|fixtures)__)/|^(testing|fixtures|t)/|(^|/)conftest\.py$|\.(snap|golden|ambr)$"
)
_PROSE = re.compile(
    r"\.(md|rst|adoc)$|^docs?/.*\.(txt|png|jpe?g|svg|gif|html)$"
    r"|(^|/)(\.gitignore|(README|LICEN[CS]E|CHANGELOG|AUTHORS|NOTICE)(\.txt)?)$"
)
_LOCK = re.compile(
    r"(^|/)(package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.sum|bun\.lockb?|pylock[^/]*\.toml"
    r"|(uv|poetry|pdm|Pipfile|yarn|Cargo|Gemfile|composer|flake|mix|pubspec|pixi|deno)\.lock)$"
)


def language(path: str) -> str | None:
    return LANGUAGES.get(path.rpartition(".")[2])


def is_test(path: str) -> bool:
    """A test, or data or code that is there for tests."""
    return is_test_code(path) or bool(_TEST_SUPPORT.search(path))


def is_test_code(path: str) -> bool:
    """Named as a file with tests in it."""
    return bool(_TEST_NAME.fullmatch(name(path)))


def is_product(path: str) -> bool:
    """Neither a test nor something beside the product, which no test would be run on."""
    return not is_test(path) and not re.match(r"(bench(es|marks?)?|docs?|examples?)/", path)


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


def is_lock_file(path: str) -> bool:
    return bool(_LOCK.search(path))


def below(names: Sequence[str], files: Iterable[str]) -> list[str]:
    """The files that are, or lie in, anything of these names, at any depth. Quicker than `matcher` on a large tree."""
    patterns = [re.escape(name.rstrip("/")).replace(r"\*", "[^/]*") for name in names] or ["(?!)"]
    search = re.compile(f"/(?i:{'|'.join(patterns)})/").search
    return [path for path in files if search(f"/{path}/")]


def name(path: str) -> str:
    return path.rpartition("/")[2]


def matcher(globs: Sequence[str]) -> Callable[[str], bool]:
    """Globs as in .gitignore."""
    if not globs:
        return lambda path: False
    from pathspec import GitIgnoreSpec

    lines = ["*" if glob in (".", "./") else re.sub(r"^\./", "/", glob) for glob in globs]
    return GitIgnoreSpec.from_lines(lines).match_file
