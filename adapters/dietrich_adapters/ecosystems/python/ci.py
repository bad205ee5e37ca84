"""Chooses the Python of a CI job, and the commands that install a project's packages there."""

import configparser
import re
import shlex
from contextlib import suppress
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from dietrich_adapters.ecosystems.ci import Action, CiFolder, CiSetup
from dietrich_adapters.ecosystems.files import parse_manifest, table_at
from dietrich_adapters.ecosystems.python import dependencies

_VERSIONS = ("3.12", "3.13", "3.14", "3.11", "3.10", "3.9", "3.8")
"""The first that the project allows is taken."""
_SUPPORTED = re.compile(r"""(?:requires-python|python_requires|(?m:^)python(?:_version)?) *= *["']?([^"'\n]+)""")
_INSTALLS_THE_PROJECT = (
    r"\b(uv sync|(poetry|pdm|pipenv) (install|sync)|pip-sync|uv pip sync|setup\.py (develop|install))\b"
    r"""|\bpip3? install\b.* (-r|-e|--requirement|--editable|--group|["']?\.(?![\w.]))"""
)
_REQUIREMENTS = re.compile(r"(tests?/)?[\w.-]*requirements[\w.-]*\.txt|requirements/[\w.-]+\.txt")
_MAIN_REQUIREMENTS = ("requirements.txt", "requirements/base.txt", "requirements/common.txt", "requirements/main.txt")


def setup(folder: CiFolder) -> CiSetup:
    project = parse_manifest("pyproject.toml", folder.text("pyproject.toml"))
    version = _version(folder)
    installs = _with_manager(folder, project) or _with_pip(folder, project)
    return CiSetup(
        Action("actions/setup-python@v5", {"python-version": version}),
        f"python:{version}",
        {"pip3": "python3-pip python3-venv python3-dev"},
        installs if _leaves_it_to_tox(folder) else folder.unless_done(_INSTALLS_THE_PROJECT, *installs),
        covers_subfolders="workspace" in table_at(project, "tool", "uv"),
    )


def _leaves_it_to_tox(folder: CiFolder) -> bool:
    """tox and nox install into environments of their own, so a job that gets only them has not got the packages."""
    named = "\n".join([folder.done, *map(folder.text, re.findall(r"(?:-r|--requirement) +(\S+)", folder.done))])
    return bool(re.search(r"\b(tox|nox)\b", named)) and "pytest" not in named


def _version(folder: CiFolder) -> str:
    if pinned := folder.pinned_version("python", ".python-version"):
        return pinned
    manifests = "\n".join(map(folder.text, ("pyproject.toml", "setup.cfg", "setup.py", "Pipfile")))
    for wanted in _SUPPORTED.findall(manifests):
        wanted = re.sub(r"^~?(\d+\.\d+)(\.\*)?$", r"==\1.*", wanted.strip().replace("^", ">="))  # Poetry's and Pipenv's
        with suppress(InvalidSpecifier, StopIteration):
            return next(version for version in _VERSIONS if f"{version}.99" in SpecifierSet(wanted))
    return _VERSIONS[0]


def _for_tests(names: list[str]) -> list[str]:
    """Choose among extras, groups or files. Those for development often hold much else, so they come second."""
    for words in ("tests?|testing", "dev|devel|develop|development|ci"):
        for pattern in (rf"((requirements|tests?)\W)*({words})(\Wrequirements)?(\.txt)?", rf"(.*\W)?({words})(\W.*)?"):
            if found := [name for name in names if re.fullmatch(pattern, name.replace("_", "-"))]:
                return found
    return []


def _options(option: str, names: list[str]) -> str:
    return "".join(f" {option} {shlex.quote(name)}" for name in names)


def _with_manager(folder: CiFolder, project: dict[str, Any]) -> list[str]:
    """Each manager is told to put the environment into .venv, where Dietrich finds it."""
    extras = _for_tests(list(table_at(project, "project", "optional-dependencies")))
    groups = _for_tests(list(table_at(project, "dependency-groups")))
    poetry = table_at(project, "tool", "poetry")
    if "uv.lock" in folder.files:
        members = " --all-packages" if "workspace" in table_at(project, "tool", "uv") else ""
        return [_get("uv"), f"uv sync --frozen{members}{_options('--extra', extras)}{_options('--group', groups)}"]
    if "poetry.lock" in folder.files or poetry.keys() & {"group", "dev-dependencies", "dependencies"}:
        options = _options("--extras", extras or _for_tests(list(table_at(poetry, "extras"))))
        options += _options("--with", _for_tests(list(table_at(poetry, "group"))) or groups)
        return [_get("poetry"), f"POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction{options}"]
    if "pdm.lock" in folder.files:
        return [_get("pdm"), f"pdm install{_options('--group', extras)}"]
    if "Pipfile" in folder.files:
        command = "sync" if "Pipfile.lock" in folder.files else "install"
        return [_get("pipenv"), f"PIPENV_VENV_IN_PROJECT=1 pipenv {command} --dev"]
    return []


def _get(manager: str) -> str:
    return f"command -v {manager} || PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install {manager}"


def _with_pip(folder: CiFolder, project: dict[str, Any]) -> list[str]:
    """Each source has a command of its own, because a file with hashes tolerates nothing beside it."""
    lists = sorted(filter(_REQUIREMENTS.fullmatch, folder.files))
    lists = [*(name for name in _MAIN_REQUIREMENTS if name in lists), *_for_tests(lists)]
    sources = [f"-r {shlex.quote(name)}" for name in lists]
    extras = _for_tests(_extras(folder, project))
    if project.keys() & {"project", "build-system"} or "setup.py" in folder.files:
        sources.append("-e " + shlex.quote(f".[{','.join(extras)}]" if extras else "."))
    if groups := _for_tests(list(table_at(project, "dependency-groups"))):
        sources += ["'pip>=25.1'", _options("--group", groups).strip()]
    if not (extras or groups or _for_tests(lists)) and (of_tox := _of_tox(folder)):
        sources.append(shlex.join(of_tox))
    declared = dependencies.read({name: folder.text(name) for name in lists})
    if "pytest" not in [*(dependency.name for dependency in declared), *" ".join([*sources, folder.done]).split()]:
        sources.append("pytest")
    if re.search(r"\bpip3? install\b", folder.done):  # What those commands install must be in the same environment.
        return [f"python3 -m pip install {source}" for source in sources]
    return ["python3 -m venv .venv", *(f".venv/bin/pip install {source}" for source in sources)]


def _ini(text: str) -> configparser.RawConfigParser:
    """Unlike `ini.read`, this drops comments after a value, and keeps what it can read of an invalid file."""
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=["#"])
    with suppress(configparser.Error):
        parser.read_string(text)
    return parser


def _extras(folder: CiFolder, project: dict[str, Any]) -> list[str]:
    """setup.py is a program, so any key that it has may be an extra. pip only warns of one that does not exist."""
    settings = _ini(folder.text("setup.cfg"))
    script = folder.text("setup.py")
    return [
        *table_at(project, "project", "optional-dependencies"),
        *(settings["options.extras_require"] if settings.has_section("options.extras_require") else ()),
        *(dict.fromkeys(re.findall(r"""["']([\w-]+)["']\s*:""", script)) if "extras_require" in script else ()),
    ]


def _of_tox(folder: CiFolder) -> list[str]:
    """Return pip's arguments for what every environment of tox gets."""
    lines = _ini(folder.text("tox.ini")).get("testenv", "deps", fallback="").replace("{toxinidir}/", "").split("\n")
    return [line.strip().replace("-r ", "-r") for line in lines if line.strip() and not re.search(r"[{:]", line)]
