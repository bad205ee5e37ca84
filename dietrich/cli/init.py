"""`dietrich init`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import tomlkit
import typer

from dietrich.base.errors import UsageError
from dietrich.config.flags import Flags, Json, with_settings
from dietrich.git import trees
from dietrich.model.reserved import SETTINGS_FILE
from dietrich.model.settings import Settings
from dietrich.project import Here
from dietrich.report import json_output
from dietrich.report.printer import Printer
from dietrich.report.progress import Progress
from dietrich.workspace.baseline import run_baseline

WORKFLOWS = {
    "github": {
        ".github/workflows/dietrich.yml": "github.yml",
        ".github/workflows/dietrich-forks.yml": "github-forks.yml",
    },
    "gitea": {".gitea/workflows/dietrich.yml": "gitea.yml"},
    "gitlab": {".gitlab-ci.yml": "gitlab.yml"},
}
_SOURCE = "Set the CI variable DIETRICH_SOURCE to where pip finds Dietrich"
WORKFLOWS_NEED = {
    "github": f"{_SOURCE}.",
    "gitea": f"{_SOURCE}, and the secret DIETRICH_FORGE_TOKEN.",
    "gitlab": f"{_SOURCE}, and DIETRICH_FORGE_TOKEN. A file under .gitlab/ci needs an `include:` in .gitlab-ci.yml.",
}


@with_settings("test", "test_timeout", "carry", "setup")
def init(
    flags: Flags,
    forge: Annotated[
        Literal["github", "gitlab", "gitea"] | None,
        typer.Option("--ci", metavar="FORGE", help="Write a CI job for github, gitlab or gitea."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a commented .dietrich.toml from commands that were tried, or with --ci a CI job."""
    here = Here.open(flags)
    if forge:
        written = _workflows(here.repo.root, forge)
        print(
            json_output.dumps({"files": written})
            if as_json
            else f"Wrote {' and '.join(written)}. {WORKFLOWS_NEED[forge]}"
        )
        return
    file = here.repo.root / here.folder / SETTINGS_FILE
    if file.exists():
        raise UsageError(f"{file} exists already.", "Edit it, or remove it and run `dietrich init` again.")
    with Progress() as progress:
        lines = list(_settings(here, progress))
    file.write_text("\n".join(lines) + "\n", encoding="utf-8")
    if as_json:
        print(json_output.dumps({"file": str(file), "text": "\n".join(lines)}))
    else:
        page = Printer(sys.stdout)
        page.line(f"Wrote {file}:")
        page.quote("\n".join(lines))
        page.line('Commit it. Next: dietrich "your task"')


def _workflows(root: Path, forge: str) -> list[str]:
    files = dict(WORKFLOWS[forge])
    if forge == "gitlab" and (root / ".gitlab-ci.yml").exists():
        files = {".gitlab/ci/dietrich.yml": "gitlab.yml"}
    if taken := [name for name in files if (root / name).exists()]:
        raise UsageError(f"{taken[0]} exists already.", "Edit it, or remove it and run this again.")
    for name, template in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes((Path(__file__).parents[1] / "bot/templates" / template).read_bytes())
    return list(files)


def _setting(key: str, value: object, on: bool = True) -> str:
    return ("" if on else "# ") + tomlkit.dumps({key: value}).strip()


def _comment(words: str) -> str:
    return f"# {' '.join(words.split())}"


def _settings(here: Here, progress: Progress) -> Iterator[str]:
    settings = here.settings
    head = here.repo.head()
    tree = trees.snapshot(here.repo)
    progress("phase", "Trying the project's commands in a clean checkout")
    with here.workspace(head, tree, progress) as workspace:
        survey = workspace.survey(tree)
        baseline = run_baseline(workspace, survey)
        if baseline.fault and not baseline.missing_files:
            raise baseline.fault
        extra = tuple(baseline.missing_files)
        yield from ("# Dietrich's settings. `dietrich config` shows them all.", "version = 1", "")
        result = workspace.run(tree, baseline.command.line, carry=extra)
        yield _comment(f"From {baseline.command.source}. {result.summary('When tried')}.")
        yield _setting("test", baseline.command.line, on=not baseline.no_tests or bool(settings.test))
        values = settings.model_dump() | {"carry": [*settings.carry, *extra], "agent": "claude"}
        for name in ("carry", "setup", "test_timeout", "agent", "max_rounds"):
            field = Settings.model_fields[name]
            value = values[name]
            chosen = value != field.default and name in ("carry", "setup", "test_timeout")
            yield from (
                "",
                _comment(str(field.description)),
                _setting(str(field.alias), "" if value is None else value, chosen),
            )
        yield from ("", _comment(str(Settings.model_fields["checks"].description)), "[checks]")
        for kind in ("lint", "types"):
            for found in (found for found in survey.commands if found.kind == kind):
                passed = workspace.run(tree, found.line, carry=extra).clean
                yield _comment(f"From {found.source}. When tried, it {'passed' if passed else 'failed'}.")
                yield _setting(kind, found.line, passed)
                if passed:
                    break
