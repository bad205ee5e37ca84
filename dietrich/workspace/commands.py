"""Finds a project's test, lint and type-check commands in its files."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from dietrich.base import paths

Kind = Literal["test", "lint", "types"]
MANIFESTS = (
    *("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "pytest.ini", "package.json", "Cargo.toml", "go.mod"),
    *("pom.xml", "build.gradle", "build.gradle.kts", "Makefile", "GNUmakefile", "makefile"),
)
WORKFLOW = re.compile(r"\.(github|gitea|forgejo)/workflows/[^/]+\.ya?ml|\.gitlab-ci\.yml")
PLAIN = "the language's own runner"
_NAMES: dict[Kind, tuple[str, ...]] = {
    "test": ("test", "tests", "check"),
    "lint": ("lint",),
    "types": ("typecheck", "type-check", "check-types", "types", "mypy", "tsc"),
}
_TOOLS: dict[Kind, str] = {
    "test": r"pytest|unittest|tox|nox|(npm|pnpm|yarn)( -r)?( run)? test|jest|vitest run|mocha|node --test|go test"
    r"|cargo test|make test|(\./)?mvnw? .*(test|verify)|(\./)?gradlew? (test|check)|ctest"
    r"|rspec|phpunit|manage\.py test",
    "lint": r"ruff check|flake8|pylint|eslint|(npm|pnpm|yarn) run lint|go vet|golangci-lint run|cargo clippy",
    "types": r"mypy|pyright|tsc",
}
_LAUNCHER = r"(uv run |poetry run |bundle exec |npx |coverage run -m |python3? (-m )?)*"


class Found(NamedTuple):
    kind: Kind
    command: str
    source: str


def find(files: Collection[str], texts: Mapping[str, str], last: Iterable[Found] = ()) -> list[Found]:
    """Best first. `texts` holds the manifests and the workflows."""
    found: dict[str, Found] = {}
    for source in (_make, _node, _python, _compiled, _scripted):
        for one in source(files, texts):
            found.setdefault(one.command, one)
    return [*found.values(), *(one for one in last if one.command not in found)]


def parse(name: str, text: str) -> dict[str, Any]:
    """A JSON or TOML manifest. One that is broken is empty: its own tool will say what is wrong."""
    try:
        value = json.loads(text) if name.endswith(".json") else tomllib.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _named(names: Collection[str], prefix: str, source: str) -> Iterator[Found]:
    for kind, wanted in _NAMES.items():
        if name := next((name for name in wanted if name in names), None):
            yield Found(kind, f"{prefix} {name}".replace("run test", "test", name == "test"), source)


def _make(files: Collection[str], texts: Mapping[str, str]) -> Iterator[Found]:
    for name in ("GNUmakefile", "makefile", "Makefile"):
        targets = " ".join(re.findall(r"(?m)^([\w -]+):(?!=)", texts.get(name, ""))).split()
        yield from _named(targets, "make", name)


def _node(files: Collection[str], texts: Mapping[str, str]) -> Iterator[Found]:
    package = parse("package.json", texts.get("package.json", ""))
    scripts = package.get("scripts") if isinstance(package.get("scripts"), dict) else {}
    names = [name for name, line in (scripts or {}).items() if name != "check" and "no test spec" not in str(line)]
    pnpm = "pnpm-lock.yaml" in files or "pnpm-workspace.yaml" in files
    for tool in dict.fromkeys(["pnpm" if pnpm else "yarn" if "yarn.lock" in files else "npm", "npm"]):
        yield from _named(names, f"{tool} run", "package.json")
    if "pnpm-workspace.yaml" in files:
        yield Found("test", "pnpm -r test", "pnpm-workspace.yaml")
    elif package.get("workspaces"):
        yield Found("test", "npm test --workspaces --if-present", "package.json")


def _python(files: Collection[str], texts: Mapping[str, str]) -> Iterator[Found]:
    tools: list[Found] = [
        Found("test", "python -m pytest -q", r"(tool[.:])?pytest"),
        Found("lint", "ruff check .", r"tool\.ruff"),
        Found("lint", "flake8", "flake8"),
        Found("types", "mypy .", r"(tool\.)?mypy"),
    ]
    for kind, command, section in tools:
        for name in ("pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini"):
            if re.search(rf"(?m)^\[{section}[].]", texts.get(name, "")):
                yield Found(kind, command, name)
    if "uv.lock" in files and "pytest" in texts.get("pyproject.toml", ""):
        yield Found("test", "uv run pytest -q", "uv.lock")
    if "manage.py" in files:
        yield Found("test", "python manage.py test", "manage.py")


def _compiled(files: Collection[str], texts: Mapping[str, str]) -> Iterator[Found]:
    if "Cargo.toml" in files:
        members = " --workspace" if "[workspace]" in texts["Cargo.toml"] else ""
        yield from (Found("test", f"cargo test{members}", "Cargo.toml"), Found("lint", "cargo clippy", "Cargo.toml"))
    if "go.mod" in files:
        yield from (Found("test", "go test ./...", "go.mod"), Found("lint", "go vet ./...", "go.mod"))
    if "pom.xml" in files:
        yield Found("test", f"{'./mvnw' if 'mvnw' in files else 'mvn'} -B test", "pom.xml")
    for name in {"build.gradle", "build.gradle.kts"}.intersection(texts):
        yield Found("test", f"{'./gradlew' if 'gradlew' in files else 'gradle'} test --no-build-cache", name)


def _scripted(files: Collection[str], texts: Mapping[str, str]) -> Iterator[Found]:
    """Lines in tox.ini and in workflows that call a known tool, and need nothing from their surroundings."""
    for name in ("tox.ini", *filter(WORKFLOW.fullmatch, texts)):
        for line in texts.get(name, "").splitlines():
            if name == "tox.ini" and not re.match(r"commands\s*=|\s+\S+\s", line):
                continue
            line = re.sub(r"^\s*(- )?(run:|script:|commands\s*=)?\s*", "", line)
            line = re.sub(r"\{posargs:?([^}]*)\}", r"\1", line).replace("{envpython}", "python").strip()
            for kind, tools in _TOOLS.items():
                if re.fullmatch(rf"{_LAUNCHER}({tools})( (?![<>=~])[\w ./:=,'\"*-]+)?", line) and "--fix" not in line:
                    yield Found(kind, line, name)


def plain(files: Collection[str], tests: list[str]) -> Iterator[Found]:
    """The runners that need no setting, for the project's main language. The last needs no install either."""
    languages = Counter(map(paths.language, tests or files))
    if languages["Python"] >= max(1, languages["JavaScript"]):
        if tests:
            yield Found("test", "python -m pytest -q", PLAIN)
        folders = {path.partition("/")[0] for path in tests if "/" in path} & {"tests", "test"}
        loose = sorted(folder for folder in folders if f"{folder}/__init__.py" not in files)
        yield Found("test", "python -m unittest discover" + "".join(f" -s {name}" for name in loose[:1]), PLAIN)
    elif "JavaScript" in languages or "TypeScript" in languages:
        yield Found("test", "node --test", PLAIN)
