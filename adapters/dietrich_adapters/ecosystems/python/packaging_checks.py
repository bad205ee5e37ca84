"""The commands that tell whether a Python project's lock file fits, and whether its package builds."""

from dietrich_adapters.ecosystems.manifests import ManifestCheck

_DEPENDENCIES = "project.dependencies project.optional-dependencies project.requires-python dependency-groups"
_POETRY = (
    "tool.poetry.dependencies tool.poetry.dev-dependencies tool.poetry.group tool.poetry.source tool.poetry.extras"
)
_READ_BY_A_BUILD = {
    "pyproject.toml": (
        "project build-system tool.setuptools tool.setuptools_scm tool.hatch.build tool.hatch.metadata "
        "tool.hatch.version tool.poetry tool.flit tool.pdm.build tool.pdm.version tool.uv.build-backend "
        "tool.maturin tool.scikit-build tool.meson-python"
    ),
    "setup.cfg": "metadata options options.*",
    "setup.py": "",
    "MANIFEST.in": "",
}
_BUILDS = (
    "python -m pip wheel -q --no-deps --no-build-isolation --check-build-dependencies -w dist .",
    "uv build --offline --wheel",
)
_UV_LACKS = "network was disabled|[Nn]etwork connectivity is disabled|No interpreter found"
_A_BUILD_LACKS = f"Some build dependencies|{_UV_LACKS}"

ALL = (
    ManifestCheck(
        "uv.lock",
        {"pyproject.toml": f"{_DEPENDENCIES} project.name project.version project.dynamic tool.uv", "uv.toml": ""},
        ("uv lock --check --offline",),
        update="uv lock",
        lacks=_UV_LACKS,
    ),
    ManifestCheck(
        "poetry.lock", {"pyproject.toml": f"{_DEPENDENCIES} {_POETRY}"}, ("poetry check --lock",), update="poetry lock"
    ),
    ManifestCheck(
        "pdm.lock",
        {"pyproject.toml": f"{_DEPENDENCIES} tool.pdm.dev-dependencies tool.pdm.source tool.pdm.resolution"},
        ("PDM_CHECK_UPDATE=false pdm lock --check",),
        update="pdm lock --update-reuse",
    ),
    ManifestCheck("Pipfile.lock", {"Pipfile": ""}, ("pipenv verify",), update="pipenv lock"),
    ManifestCheck("pixi.lock", {"pixi.toml": "", "pyproject.toml": f"{_DEPENDENCIES} tool.pixi"}),
    ManifestCheck("pylock.toml", {"pyproject.toml": _DEPENDENCIES}),
    ManifestCheck("pyproject.toml", _READ_BY_A_BUILD, _BUILDS, lacks=_A_BUILD_LACKS, only_with="build-system"),
    ManifestCheck("setup.py", _READ_BY_A_BUILD, _BUILDS, lacks=_A_BUILD_LACKS),
)
