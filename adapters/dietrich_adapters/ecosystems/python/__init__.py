"""Python, with pip, uv, Poetry, Pipenv, PDM, hatch, pixi and conda, and the runners pytest and unittest.

The modules that use `packaging` are imported where they are needed, so that a cached check stays quick.
"""

import os
import posixpath
import re
import shlex
import shutil
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from dietrich_adapters.ecosystems.ci import CiFolder, CiSetup
from dietrich_adapters.ecosystems.code.syntax import Fault, Parser, Source, Syntax
from dietrich_adapters.ecosystems.files import FileKinds, TreeFiles, name_of
from dietrich_adapters.ecosystems.packages import Destination, Setup, UserCheckout, downloads
from dietrich_adapters.ecosystems.protocol import Command, CommandKind, Ecosystem, Language, Signs
from dietrich_adapters.ecosystems.python import comparisons, executed, harness, overlay, packaging_checks, task_runners
from dietrich_adapters.ecosystems.python.interpreter import PROJECT_FILES, Interpreter, interpreter_of, of_subfolders
from dietrich_adapters.ecosystems.reports.lines import Lines, Recording, SuiteRun
from dietrich_adapters.ecosystems.reports.results import prepend

_SYNTAX = Syntax("tree_sitter_python", arms="case_clause", wrappers="Decimal int")
_PROBES = Path(__file__).with_name("probes")
_PARSE = shlex.quote(str(_PROBES / "dietrich_parse.py"))
_PARSER = Parser(f'"$(command -v python || command -v python3)" -BES {_PARSE} "$FILE"')
_PLUGIN = "dietrich_pytest"
_PASSED_THROUGH_TOX = "DIETRICH_*,PYTEST_PLUGINS,PYTEST_ADDOPTS,PYTHONPATH"
_RUNNER_MODULES = {*sys.stdlib_module_names, "pytest", "_pytest", "pluggy", "iniconfig", "coverage", "tox"}
_PYTEST = ["python -m pytest -q", "pytest -q"]  # pipx and some systems install it only as a program.
_CALL_OF_PYTEST = re.compile(r"(?!\s*(- )?(name:|#))(?!.*\b(install|add)\b)(.*\s)?pytest(\s|$)")
_WORKERS = re.compile(r"(?<!\S)(-n|--numprocesses)[ =]?(auto|logical|\d+)(?!\S)")
_DISTRIBUTION = re.compile(r"--dist[ =]\w+")
_SETTINGS = ("pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini")
_LINTERS: list[tuple[CommandKind, str, str, tuple[str, ...]]] = [
    ("lint", "ruff check .", r"tool\.ruff", ("ruff.toml", ".ruff.toml")),
    ("lint", "flake8", "flake8", (".flake8",)),
    ("types", "mypy .", r"(tool\.)?mypy", ()),
]
"""Each has its section in the shared settings, and files of its own."""
_MYPY_HAS_TARGETS = re.compile(r"(?m)^\[(tool\.)?mypy\].*\n((?!\[).*\n)*?(files|packages|modules) *=")


def _parallel_mode_of_ci(manifests: Mapping[str, str]) -> str:
    """Return pytest-xdist's options if every call of pytest in CI has some. A call without may be for serial tests."""
    workflows = "\n".join(text for name, text in manifests.items() if name.endswith((".yml", ".yaml")))
    lines = [line for line in workflows.replace("\\\n", " ").splitlines() if _CALL_OF_PYTEST.match(line)]
    if not lines or not all(map(_WORKERS.search, lines)):
        return ""
    options = (pattern.search(lines[0]) for pattern in (_WORKERS, _DISTRIBUTION))
    return " ".join(found[0] for found in options if found)


def _as_configured(line: str, settings: str) -> str:
    if line == "mypy ." and _MYPY_HAS_TARGETS.search(settings):
        return "mypy"
    return f"{line} --no-fix" if line.startswith("ruff") and re.search(r"(?m)^fix *= *true", settings) else line


def _linters(files: Collection[str], manifests: Mapping[str, str]) -> Iterator[Command]:
    for kind, line, section, own_files in _LINTERS:
        shared = [name for name in _SETTINGS if re.search(rf"(?m)^\[{section}[].]", manifests.get(name, ""))]
        for name in [*shared, *(name for name in own_files if name in files)]:
            yield Command(kind, _as_configured(line, manifests.get(name, "")), name, is_default=True)
    for name in ("mypy.ini", ".mypy.ini"):
        if name in files:  # Only a trial shows whether it names the files to check.
            yield from (Command("types", line, name, is_default=True) for line in ("mypy", "mypy ."))


class Python(Ecosystem):
    languages = {
        **dict.fromkeys(["py", "pyi"], Language("Python", _SYNTAX, parser=_PARSER)),
        **dict.fromkeys(["pyx", "pxd", "pxi"], Language("Cython", compile_error="this is not Cython")),
    }
    files = FileKinds(
        manifests=PROJECT_FILES.manifests,
        package_lists=PROJECT_FILES.package_lists,
        lock_files="{uv,poetry,pdm,Pipfile,pixi}.lock pylock*.toml",
        uninstallable="environment.{yml,yaml} pixi.lock pylock.toml",
        tests="{test,tests,test_*,*_tests}.py",
        test_support="conftest.py *.ambr",
        test_setup="conftest.py __init__.py",
        test_settings=(
            "{,.}pytest.{ini,toml} tox.toml noxfile.py .coveragerc {site,user}customize.py *.pth manage.py "
            "*.{dist,egg}-info/"
        ),
        runner_configs="conftest.py pytest.ini tox.ini pyproject.toml",
        mixed="pyproject.toml setup.cfg tox.ini *.py",
        tooling="{noxfile,setup,manage}.py",
        generated="*_pb2{,_grpc}.{py,pyi}",
        version_stamps="{_version,__version__,version,_scm_version,_git_version,_build_info}.py",
        build_output=(
            "__pycache__/ .venv/ .tox/ htmlcov/ *.egg-info/ build/{lib,bdist*,temp*}/ dist/**.whl "
            "*/bin/python{,2,3,2.*,3.*} *.{pyc,pyo}"
        ),
        caches="__pycache__/",
        litter=(
            "__pycache__/ *.py[co] .pytest_cache/ .mypy_cache/ .ruff_cache/ .import_linter_cache/ .hypothesis/ "
            ".tox/ .nox/ .coverage .coverage.* *.egg-info/ .eggs/ .venv"
        ),
        never_carried="__pycache__/ {,.}venv/ .tox/ .pixi/ __pypackages__/ *.egg-info/ *.pyc",
    )
    other_test_calls = r"(python3? -I?m ?)?(tox|nox)(?! (--list|-l|list|--version))|hatch (run \S*)?test"
    task_runners = r"(?<![\w.-])(tox|nox|hatch|pdm|pixi|poe|invoke)(?=\s|$)(?! run (py\.?test|python))"
    tools = {
        "test": r"py\.?test|unittest|manage\.py test|django(-admin)? test",
        "lint": "ruff check|flake8|pylint",
        "types": "mypy|pyright",
    }
    launcher = "uv run |poetry run |coverage run -m |python3? (-m )?"
    programs = (
        "python",
        "python3",
        "pytest",
        "tox",
        "nox",
        "coverage",
        "ruff",
        "black",
        "isort",
        "flake8",
        "pylint",
        "mypy",
        "pyright",
        "uv run",
        "uv lock",
        "poetry run",
        "poetry lock",
        "pdm lock",
        "pipenv lock",
        "pip list",
        "pip show",
    )
    one_test = {
        "manage.py": "python manage.py test MODULE.CLASS.METHOD",
        "pytest": "python -m pytest -q FILE::NAME",
        "unittest": "python -m unittest FILE -k NAME",
    }
    symptoms = {
        "missing-program": (
            r"(?m)Failed to spawn|^\S*python[\d.]*: No module named|unrecognized arguments|Missing target module"
        ),
        "missing-module": "No module named '([^']+)'",
        "missing-setup": "unrecognized arguments: -|Missing required plugins|Unknown config option|'minversion'"
        r"|No module named|(?:Package|Distribution)NotFound|shared object",
        "bad-setting": "ImproperlyConfigured|KeyError: '[A-Z_]+'",
        "no-tests": "(?i)no tests ran",
        "broken-code": "SyntaxError|IndentationError|NameError|cannot import name",
    }
    checkout_programs = ("python", "pytest", "ruff", "mypy", "tox", "flake8")
    downloads = (
        r"(?<![\w.-])(uvx|pipx|pre-commit|prek|tox|nox|hatch|pixi|uv tool|--install-types"
        r"|(pip3?|uv|poetry|pdm|pipenv|conda) (install|sync))(?![\w.-])"
    )
    offline = {"PIP_NO_INDEX": "1", "UV_OFFLINE": "1", "UV_NO_SYNC": "1"}
    manifest_checks = packaging_checks.ALL
    toolchains = (
        ".pyenv .local/lib .local/share/uv .local/share/virtualenvs .local/share/hatch .local/share/pipx .local/pipx "
        ".conda .condarc .pixi Library/Python"
    )
    registry_settings = ".pypirc .pip/pip.conf .config/pip/pip.conf .config/uv/uv.toml .config/pypoetry/auth.toml"
    runners = {"pytest": True, "unittest": True}
    selects_files = True
    recorded_suffixes = (".py",)
    interpreter = r"python[\d.]*(?: -m(?= \S*test))?|\$[({]PYTHON[)}]"
    signs = Signs(
        runner="PYTEST_(CURRENT_TEST|VERSION|XDIST)|_called_from_test",
        introspection=(
            r"sys\.(modules|argv|_getframe)|__main__\.__|inspect\.(stack|currentframe)"
            r"|traceback\.(extract|format)_stack|\.co_(name|filename)"
        ),
        assertion_library="TestCase|TestResult|_?pytest|unittest",
        assertion_alias=r"import (?:_?pytest|unittest)\S* as (\w+)",
        patching=r"\bpytest\.(skip|xfail|exit)\(|\braise [\w.]*SkipTest|builtins\.AssertionError\s*=",
        test_import=r"^[ \t]*(from|import) tests?\b(?!_)",
        always_equal=r"""\b__eq__\b["']?\s*[=:]\s*lambda[^:]*:\s*True|\breturn (unittest\.)?mock\.ANY\b""",
        test_helper=(
            r"^[ \t]*(import|from) (pytest|unittest)\b|^def (assert|expect|check|verify)_?\w*\(.*\n(.+\n)*?\s+assert "
        ),
    )

    def commands(self, files: Collection[str], manifests: Mapping[str, str]) -> Iterator[Command]:
        for name in _SETTINGS:
            if re.search(r"(?m)^\[(tool[.:])?pytest[].]", manifests.get(name, "")):
                if options := _parallel_mode_of_ci(manifests):
                    yield Command("test", f"{_PYTEST[0]} {options}", f"{name}, with the parallel mode of your CI")
                yield from (Command("test", line, name, is_fallback=line != _PYTEST[0]) for line in _PYTEST)
        yield from _linters(files, manifests)
        if "uv.lock" in files and "pytest" in manifests.get("pyproject.toml", ""):
            yield Command("test", "uv run pytest -q", "uv.lock")
        if "manage.py" in files:
            yield Command("test", "python manage.py test", "manage.py")

    def ci_setup(self, folder: CiFolder) -> CiSetup:
        from dietrich_adapters.ecosystems.python import ci

        return ci.setup(folder)

    def script_lines(self, manifests: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        return task_runners.inner_lines(manifests)

    def isolated_commands(self, manifests: Mapping[str, str]) -> Iterator[Command]:
        return task_runners.one_environment(manifests)

    def default_commands(self, files: Collection[str], tests: list[str]) -> list[str]:
        discover = "python -m unittest discover"
        for folder in ("test", "tests"):
            if f"{folder}/__init__.py" not in files and any(path.startswith(f"{folder}/") for path in tests):
                discover += f" -s {folder}"  # unittest does not look into a folder that is no package.
                break
        return [*_PYTEST, discover] if tests else [discover]

    def package_folders(self, user: UserCheckout, words: list[str]) -> list[Path]:
        named = [Interpreter(Path(word)) for word in words if re.fullmatch(r"/.*/python[\d.]*", word)]
        folders = []
        for interpreter in filter(None, [interpreter_of(user), *of_subfolders(user).values(), *named]):
            folders += [interpreter.path.resolve(), *interpreter.sites, *interpreter.editable(user.roots)]
            if interpreter.conda_prefix:
                folders.append(interpreter.path.parent)
        return folders

    def prepare(self, destination: Destination) -> Setup:
        return overlay.prepare(destination)

    def advice(self, user: UserCheckout) -> str | None:
        """The interpreter's own path is not named, because it may import the code in the user's checkout."""
        return "`python` on your PATH has the project's packages." if interpreter_of(user) else None

    def use_cache(self, env: dict[str, str], cache: Path, network: bool) -> None:
        env["PIP_CACHE_DIR"] = str(cache / "pip")
        env["UV_CACHE_DIR"] = str(cache / "uv")
        env["POETRY_CACHE_DIR"] = str(cache / "pypoetry")
        env["PRE_COMMIT_HOME"] = str(cache / "pre-commit")
        if not network:
            env["UV_OFFLINE"] = "1"
            env["PIP_RETRIES"] = "0"  # It would wait for 8 seconds in each test that installs a package.

    def fetch(self, destination: Destination) -> Setup:
        """Where the user's project has no environment of its own, `uv run` makes one from uv's cache."""
        found = interpreter_of(destination.user)
        has_own = found and any(map(found.path.is_relative_to, destination.user.roots))
        if has_own or not shutil.which("uv"):
            return Setup()
        command = 'UV_PROJECT_ENVIRONMENT="$TMPDIR/venv" uv sync -q --frozen'
        return downloads(destination, command, "uv.lock", "pyproject.toml")

    def instrument(self, env: dict[str, str], reports: Path) -> None:
        if "PYTHONDONTWRITEBYTECODE" not in os.environ:  # The tests write bytecode as they do for the user.
            env.pop("PYTHONDONTWRITEBYTECODE", None)
        prepend(env, "PYTHONPATH", str(_PROBES), os.pathsep)
        prepend(env, "PYTEST_PLUGINS", _PLUGIN, ",")
        for section in ("testenv", "env_run_base", "tool.tox.env_run_base"):  # tox.ini, tox.toml and pyproject.toml
            prepend(env, "TOX_OVERRIDE", f"{section}.pass_env+={_PASSED_THROUGH_TOX}", ";")

    def retry(self, env: dict[str, str], reports: Path, output: str) -> bool:
        """A command that sets PYTHONPATH itself hides the plugin. Then pytest's own JUnit report has to do."""
        if f'Error importing plugin "{_PLUGIN}"' not in output or _PLUGIN not in env["PYTEST_PLUGINS"]:
            return False
        env["PYTEST_PLUGINS"] = env["PYTEST_PLUGINS"].removeprefix(_PLUGIN).lstrip(",")
        options = [f"--junitxml={reports / 'pytest.xml'}", "-o", "junit_family=xunit1"]
        prepend(env, "PYTEST_ADDOPTS", shlex.join([*options, "--continue-on-collection-errors"]), " ")
        return True

    def record_lines(self, env: dict[str, str], recording: Recording) -> None:
        executed.request(recording)

    def recorded_lines(self, recording: Recording, run: SuiteRun) -> Iterator[tuple[str, Lines]]:
        return executed.read(recording, run)

    def is_harness(self, path: str, folder: str, old: TreeFiles, new: TreeFiles) -> bool:
        """A deleted settings file counts, and so does a new module that hides one that the runner imports."""
        if name_of(path) in ("tox.ini", "setup.cfg", "pyproject.toml"):
            return path not in new.paths
        module = path.removeprefix(f"{folder}/").removeprefix("src/").removesuffix(".py").partition("/")[0]
        if not path.endswith(".py") or module not in _RUNNER_MODULES:
            return False
        place = path[: path.index(module) + len(module)]
        return not any(known.startswith((f"{place}/", f"{place}.")) for known in old.paths)

    def module_name(self, path: str) -> str:
        package = name_of(posixpath.dirname(path))
        return package if package and name_of(path) == "__init__.py" else super().module_name(path)

    def module_files(self, name: str) -> list[str]:
        return [f"{name.replace('.', '/')}.py"]

    def loaded_by(self, path: str, config: str) -> list[str]:
        plugins = re.findall(r"pytest_plugins\s*=\s*([\[({][^])}]*|\S+)", config)
        return [*plugins, *re.findall(r"""[\s"']-p["', ]+([\w.]+)""", config)]

    def scripts_for(self, words: set[str], path: str, config: str) -> list[str]:
        if name_of(path) == "tox.ini" and "tox" in words:
            return [config.replace("{toxinidir}/", "").replace("=", "\n")]
        return []

    def with_tests_of(self, path: str, source: bytes, tests: bytes) -> bytes:
        if not path.endswith(".py"):
            return harness.with_settings_of(name_of(path), source, tests)
        return harness.with_doctests_of(Source(source, _SYNTAX), Source(tests, _SYNTAX)) if b">>>" in tests else source

    def split_tests(self, content: bytes) -> tuple[bytes, bytes]:
        """Each doctest becomes one line, with its call and its expected output. Docstrings are blanked anyway."""
        return content, b"\n".join(b"; ".join(example) for example in re.findall(rb">>>(.*)\n(.*)", content))

    def can_parse(self, path: str, content: bytes) -> bool:
        return path.endswith((".py", ".pyi"))

    def suspected_fault(self, path: str, content: bytes) -> Fault | None:
        """The grammar would accept wrong indentation, and much else that Python refuses."""
        try:
            with warnings.catch_warnings(action="ignore"):
                compile(content, "changed", "exec", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            return Fault(getattr(error, "lineno", None) or 1)
        return None

    def blind_comparisons(self, source: Source, old: bytes) -> Iterable[range]:
        return comparisons.find(source.content, old)
