"""The files that a test command goes through: what it runs or loads, and what those do in turn."""

import json
import posixpath
import re
from collections.abc import Iterator

from dietrich.base import paths
from dietrich.git import Repo
from dietrich.workspace.commands import parse

MOST_CONFIGS = 200
_PATH = r"""["']?(?:\$[({]?\w+[)}]?/|\$\(dirname [^)]*\)"?/|<rootDir>/)?([\w./-]+)"""
_STARTED = re.compile(
    r"(?m)(?:^|[;&|(])[ \t@+-]*(?:\w+=\S*\s+)*(?:(?:exec|env|time|then|do|if|source|include|\.)\s+)*" + _PATH
)
_INTERPRETED = re.compile(
    r"(?:\b(?:(?:ba|z|da)?sh|python[\d.]*|node|tsx|ts-node|ruby|perl|go run)|\$[({](?:PYTHON|NODE|SHELL)[)}])"
    r"\s+(?:-[^m\s]\S*\s+)*" + _PATH
)
_LOADED = re.compile(r"(?:\s-[cprf]|--(?:require|import|loader|config|rcfile|env-file|file|test-reporter))[ =]" + _PATH)
_MODULE = re.compile(r"python[\d.]* -m (\S*test\S*)")
_CONFIGURED = re.compile(
    r"""(?:setupFiles\w*|globalSetup|globalTeardown|testEnvironment|testRunner|runner|preset|resolver|transform|require"""
    r"""|snapshotResolver|testResultsProcessor|file|pytest_plugins)["']?\s*[:=]\s*([\[({][^])}]*|\S+)"""
)
_CONFIG_KINDS = ("js", "cjs", "mjs", "ts", "cts", "mts", "json")
_RUNNER_CONFIGS = (
    *("package.json", "conftest.py", "pytest.ini", "tox.ini", "pyproject.toml"),
    *(f"{tool}.config.{kind}" for tool in ("jest", "vitest", "vite") for kind in _CONFIG_KINDS),
)


def reached(repo: Repo, tree: str, folder: str, command: str) -> set[str]:
    files = repo.files(tree)
    configs = [*files.named(*_RUNNER_CONFIGS), *files.holding(".mocharc")]
    configs = sorted(configs, key=lambda path: path.count("/"))[:MOST_CONFIGS]
    texts = repo.texts(tree, [*configs, *(posixpath.join(folder, n) for n in ("GNUmakefile", "makefile", "Makefile"))])

    def existing(word: str, place: str) -> Iterator[str]:
        for start in {place, folder}:
            for name in (word, f"{word}.js", f"{word}.cjs", f"{word.replace('.', '/')}.py"):
                if (path := posixpath.normpath(posixpath.join(start, name))) in files:
                    yield path

    found = set[str]()
    lines = [(command, folder)]
    seen = set[tuple[str, str]]()
    for path in configs:
        values = " ".join(_CONFIGURED.findall(_settings_part(path, texts[path])))
        words = [*re.findall(_PATH, values), *re.findall(r"""[\s"']-p["', ]+([\w.]+)""", texts[path])]
        found |= {file for word in words for file in existing(word, posixpath.dirname(path))}
    while lines:
        if (item := lines.pop()) in seen:
            continue
        seen.add(item)
        line, place = item
        words = [word for way in (_STARTED, _INTERPRETED, _LOADED, _MODULE) for word in way.findall(line[:100_000])]
        named = {file for word in words for file in existing(word, place)}
        scripts = repo.texts(tree, [path for path in named - found if paths.language(path) in (None, "Shell")])
        lines += [(content, posixpath.dirname(path)) for path, content in scripts.items()]
        lines += _delegated(line, texts)
        found |= named
    return found


def _settings_part(path: str, content: str) -> str:
    """Elsewhere in a manifest, `require` and `file` name the package's own source."""
    if paths.name(path) == "package.json":
        package = parse(path, content)
        return json.dumps([package.get("jest"), package.get("mocha")])
    return "" if path.endswith(".toml") else content


def _delegated(line: str, texts: dict[str, str]) -> Iterator[tuple[str, str]]:
    """The recipes and scripts that `make`, `npm` or `tox` would run for this line."""
    words = set(re.findall(r"[\w:-]+", line))
    for path, content in texts.items():
        name = paths.name(path)
        place = posixpath.dirname(path)
        if name.lower().endswith("makefile") and words & {"make", "MAKE"}:
            for targets, needed, recipe in re.findall(r"(?m)^([\w -]+):(?!=)(.*)((?:\n\t.*)*)", content):
                if words & set(targets.split()):
                    yield f"make {needed}\n{recipe}", place
        elif name == "package.json" and words & {"npm", "pnpm", "yarn", "turbo", "run-s", "npm-run-all"}:
            scripts = parse(name, content).get("scripts")
            for script, body in scripts.items() if isinstance(scripts, dict) else ():
                if re.sub(r"^(pre|post)", "", script) in words:
                    yield str(body), place
        elif name == "tox.ini" and "tox" in words:
            yield content.replace("{toxinidir}/", "").replace("=", "\n"), place
