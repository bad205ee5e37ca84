"""Renames that change only letter case, on a disk that ignores it."""

import subprocess
import sys
from pathlib import Path

import pytest

from kit.project import GREEN, Project, until
from kit.till import FILES, FIX

NOTES = {"notes.txt": "one\n", "guide/start.txt": "two\n"}
RENAME = "git mv notes.txt Notes.txt && mv guide moved && mv moved Guide"
RENAMED = ["Guide/start.txt", "Notes.txt", "guide/start.txt", "notes.txt", "till.py"]


@pytest.fixture
def disk(tmp_path):
    store = tmp_path / "store"
    place = tmp_path / "disk"
    store.mkdir()
    place.mkdir()
    server = subprocess.Popen([sys.executable, Path(__file__).parents[1] / "kit/folding_disk.py", store, place])
    until(lambda: place.is_mount() or server.poll() is not None)
    if not place.is_mount():
        pytest.skip("this user cannot mount a FUSE file system, or libfuse 2 is missing")
    yield place
    server.terminate()
    server.wait()


def spelt(project):
    return {one.name for one in project.path.iterdir() if one.name.lower() in ("guide", "notes.txt")}


@pytest.mark.slow
@pytest.mark.parametrize("on_the_disk", ["repository", "checkouts", "repository and checkouts"])
def test_a_rename_is_tested_and_lands(disk, env, tmp_path, on_the_disk):
    env["XDG_CACHE_HOME"] = str((disk if "checkouts" in on_the_disk else tmp_path) / "cache")
    project = Project((disk if "repository" in on_the_disk else tmp_path) / "p", env, FILES | NOTES)
    if "repository" in on_the_disk:
        project.write({"guide/local_draft": "ignored\n"})
    seen = tmp_path / "seen"
    flags = ["--test", f"ls > {seen}; python -m unittest"]
    assert project.landed(project.run(FIX | {"sh": RENAME}, flags=flags)) == RENAMED
    assert {"Guide", "Notes.txt"} <= set(seen.read_text().split())
    assert spelt(project) == {"Guide", "Notes.txt"}
    assert project.git("status", "--porcelain") == ""
    if "repository" in on_the_disk:
        assert project.read("Guide/local_draft") == "ignored\n"


@pytest.mark.slow
def test_a_rename_that_did_not_land_stays_out_of_the_next_run(disk, env):
    env["XDG_CACHE_HOME"] = str(disk / "cache")
    project = Project(disk / "p", env, FILES | NOTES)
    assert project.run({"sh": RENAME}).code != GREEN
    assert project.landed(project.run(FIX)) == ["till.py"]


@pytest.mark.slow
def test_a_folder_with_two_spellings_is_no_rename(disk, env, repository):
    env["XDG_CACHE_HOME"] = str(disk / "cache")
    project = repository(FILES | NOTES | {"Guide/end.txt": "three\n"})
    assert project.landed(project.run(FIX)) == ["till.py"]


@pytest.mark.slow
def test_a_landing_that_fails_puts_the_old_names_back(disk, env):
    project = Project(disk / "p", env, FILES | NOTES)
    project.write({".git/refs/heads/main.lock": ""})
    assert project.run(FIX | {"sh": RENAME}).json["branch"] != "main"
    assert spelt(project) == {"guide", "notes.txt"}
    assert project.git("status", "--porcelain") == ""


@pytest.mark.fast
def test_a_rename_lands_where_only_the_users_git_ignores_case(repository):
    project = repository(FILES | NOTES)
    project.git("config", "core.ignoreCase", "true")
    assert project.landed(project.run(FIX | {"sh": RENAME})) == RENAMED
