"""Which old tests can fare differently under the old harness. Where that is not certain, all of them."""

import ast
import posixpath
import re

from dietrich.base import paths
from dietrich.judge.gate import lexer
from dietrich.judge.gate.harness import Harness
from dietrich.workspace import Result
from dietrich_adapters.runners.report import Outcome

_ISOLATING = {"node", "jest", "vitest"}  # each file has a process or a sandbox of its own
_REACHES_OUT = re.compile(
    r"\b(setattr|delattr|globals|vars|exec|eval|reload|__dict__|builtins|atexit|pytest_plugins|load_tests)\b(?<!\.setattr)"
    r"|sys\.(modules|path|meta_path)|os\.(environ|putenv|chdir)|\.start\(\)|\bglobal |scope\s*="
)


def affected(harness: Harness, base: Result) -> list[Outcome] | None:
    """None for all."""
    changed = harness.paths
    repo = harness.repo
    if not base.runners or set(changed) - set(harness.whole) or not all(map(paths.is_test_code, changed)):
        return None
    if base.runners == ["go"]:  # a package is a process
        folders = {posixpath.relpath(posixpath.dirname(path) or ".", harness.folder or ".") for path in changed}
        packages = {name: name.partition("::")[0] for name in base.tests}
        ends = tuple("" if folder == "." else f"/{folder}" for folder in folders)
        return [test for name, test in base.tests.items() if test.bad or packages[name].endswith(ends)]
    texts = repo.texts(harness.tree, changed)
    plain = set(base.runners) <= {"pytest", "unittest"} and all(map(_keeps_to_itself, texts.values()))
    if not (plain or set(base.runners) <= _ISOLATING) or not all(test.file or test.bad for test in base.tests.values()):
        return None
    stems = [paths.name(path).rpartition(".")[0] for path in changed]
    if any(paths.language(user) for user in set(repo.grep(harness.base, stems, words=True)) - set(changed)):
        return None  # another file builds on one of these
    return [test for test in base.tests.values() if test.bad or test.file in changed]


def _keeps_to_itself(content: str) -> bool:
    """Python's test files share a process. This one runs nothing on import, and assigns to nothing that it imported."""
    module = lexer.python_tree(content)
    if not module or _REACHES_OUT.search(lexer.blanked(content, "py")):
        return False
    declarations = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    for statement in module.body:
        is_main = isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"
        calls = [ast.unparse(node.func) for node in ast.walk(statement) if isinstance(node, ast.Call)]
        if not (is_main or isinstance(statement, declarations) or all(call.startswith("pytest.") for call in calls)):
            return False
    imported = {
        (node.asname or node.name).partition(".")[0] for node in ast.walk(module) if isinstance(node, ast.alias)
    }
    targets = [
        re.split(r"\W", ast.unparse(node))[0]
        for node in ast.walk(module)
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load)
    ]
    return not imported.intersection(targets)
