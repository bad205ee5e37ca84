"""Writes a commented settings file from commands that were tried."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import tomlkit

from dietrich.base.errors import UsageError
from dietrich.git import trees
from dietrich.model.reserved import SETTINGS_FILE
from dietrich.model.settings import Settings
from dietrich.project import Project


def write_settings(project: Project) -> tuple[Path, str]:
    """Return the file and its text."""
    file = project.repo.root / project.folder / SETTINGS_FILE
    if file.exists():
        raise UsageError(f"{file} exists already.", "Edit it, or remove it and run `dietrich init` again.")
    project.emit("phase", "Trying the project's commands in a clean checkout")
    content = "\n".join(_lines(project))
    file.write_text(f"{content}\n", encoding="utf-8")
    return file, content


def _lines(project: Project) -> Iterator[str]:
    settings = project.settings
    tree = trees.snapshot(project.repo)
    base = project.base(project.repo.head(), tree)
    baselines = base.baselines()
    main = baselines[0]
    if main.fault and not main.missing_files:
        raise main.fault
    carried = tuple(dict.fromkeys(path for baseline in baselines for path in baseline.missing_files))
    yield from ("# Dietrich's settings. `dietrich config` shows them all.", "version = 1", "")
    if len(baselines) > 1:
        yield _comment("Dietrich finds these suites by himself, so `test` is not set.")
    for baseline in baselines:
        result = base.runner.run(replace(baseline.job, carry=(*baseline.job.carry, *carried)))
        yield _comment(f"From {baseline.command.source}. {result.summary('When tried')}.")
        # Dietrich could not tell which further suites a command with an unknown runner leaves out.
        is_pinned = len(baselines) == 1 and (result.ran_tests or bool(settings.test))
        yield _setting("test", baseline.command.line, is_pinned)
    values = settings.model_dump() | {
        "carry": [*settings.carry, *carried],
        "agent": "claude",
        "sandbox": settings.sandbox is not False,
    }
    for name in ("carry", "setup", "test_timeout", "sandbox", "agent", "max_rounds"):
        field = Settings.model_fields[name]
        is_chosen = values[name] != field.default and name not in ("agent", "max_rounds")
        is_chosen = is_chosen and (name != "sandbox" or settings.sandbox is not None)
        yield from ("", _comment(str(field.description)))
        yield _setting(str(field.alias), "" if values[name] is None else values[name], is_chosen)
    yield from ("", _comment(str(Settings.model_fields["checks"].description)), "[checks]")
    for kind in ("lint", "types"):
        for command in (command for command in base.survey.commands if command.kind == kind):
            passed = base.runner.run(base.runner.job(tree, command.line, (*base.generated, *carried))).clean
            yield _comment(f"From {command.source}. When tried, it {'passed' if passed else 'failed'}.")
            yield _setting(kind, command.line, passed)
            if passed:
                break


def _setting(key: str, value: object, active: bool) -> str:
    return ("" if active else "# ") + tomlkit.dumps({key: value}).strip()


def _comment(words: str) -> str:
    return f"# {' '.join(words.split())}"
