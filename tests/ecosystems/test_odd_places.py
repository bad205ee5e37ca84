"""Repositories and machines that are not as most are."""

from pathlib import Path

import pytest

from kit.project import GREEN
from kit.till import APPROVE, BOTCH, FILES, FIX, GOOD, PLAN, SOURCE


def land_fix(project, **options):
    done = project.run(BOTCH, FIX, plan=[{"say": PLAN}], review=[APPROVE], **options)
    assert project.landed(done) == [SOURCE]
    assert project.git("status", "--porcelain") == ""
    assert project.dietrich("undo").code == GREEN
    return done


@pytest.mark.parametrize(
    "how", [["--depth=1"], ["--filter=blob:none"], ["--filter=blob:none", "--sparse"]], ids=" ".join
)
def test_a_shallow_partial_or_sparse_clone(buggy, how):
    buggy.commit({"far/away.txt": "x"})
    buggy.git("config", "uploadpack.allowFilter", "true")
    buggy.git("clone", "-q", *how, buggy.path.as_uri(), "../clone")
    buggy.path = buggy.root / "clone"
    assert "2 passed" in land_fix(buggy).json["evidence"][0]
    assert (buggy.path / "far").exists() == ("--sparse" not in how)
    assert [file["path"] for file in buggy.check(FIX["write"]).json["files"]] == [SOURCE]


def test_sha256_with_a_split_index_of_version_4(repository):
    project = repository(FILES, init=["--object-format=sha256"])
    project.git("update-index", "--index-version=4", "--split-index")
    assert len(land_fix(project).json["commit"]) == 64


def test_a_diff_order_file_that_is_only_in_the_users_checkout(sound):
    sound.git("config", "diff.orderFile", "local_order")
    done = sound.check({"local_order": "*.py\n", "Makefile": "test:\n\techo x > README.md; python -m unittest\n"})
    assert "tree-changed" in done.rules


@pytest.mark.fast
def test_autocrlf(buggy):
    buggy.git("config", "core.autocrlf", "true")
    buggy.commit({".gitattributes": "Makefile eol=lf\n"})
    assert buggy.landed(buggy.run({"write": {SOURCE: GOOD.replace("\n", "\r\n")}})) == [SOURCE]
    assert buggy.git("ls-files", "--eol", SOURCE).split()[:2] == ["i/lf", "w/crlf"]


def test_a_home_in_which_nothing_can_be_made(buggy):
    buggy.write({Path(buggy.env["HOME"], name): "" for name in (".cache", ".config")})  # root could write to any folder
    assert land_fix(buggy).json["rounds"] == 2


def test_an_ascii_locale(buggy):
    buggy.commit({"größe.py": "", "AGENTS.md": "Beträge in €"})
    buggy.env |= {"LANG": "C", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = buggy.dietrich(
        *buggy.run_words(
            FIX | {"sh": "echo '#' > größe.py".encode().decode("ascii", "surrogateescape")}, task="kümmer dich drum"
        )
    )
    assert done.code == GREEN
    assert buggy.git("log", "-1", "--format=%s") == "Kümmer dich drum"
    assert buggy.read("größe.py") == "#\n"
    assert "Beträge in €" in buggy.briefs()[0]
    assert [buggy.dietrich(word).code for word in ("status", "show", "log", "diff", "--help")] == [GREEN] * 5
