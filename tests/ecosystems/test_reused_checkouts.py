"""A checkout that is used again holds what a fresh one would."""

import subprocess

import pytest

from dietrich.base.errors import Inconclusive
from dietrich.git import Repo
from dietrich.git.worktree import WorkTree

FILES = {"a.txt": "$Id$\ntext\n", "deep/b.txt": "$Id$\ntext\n", "deep/c.txt": "text\n"}
CRLF = "* text eol=crlf"
UPPER = "git config filter.up.clean 'tr A-Z a-z'; git config filter.up.smudge"
# Each has what the user does before the first load, what a test does in the checkout, and what the user does then.
CASES = {
    "added attributes": ("", "", f"echo '{CRLF}' >.gitattributes"),
    "nested attributes": ("", "", "echo '* ident' >deep/.gitattributes"),
    "removed attributes": (f"echo '{CRLF}' >deep/.gitattributes", "", "rm deep/.gitattributes"),
    "an encoding": ("", "", "echo 'a.txt working-tree-encoding=UTF-16LE' >.gitattributes"),
    "info/attributes": ("", "", f"echo '{CRLF}' >.git/info/attributes"),
    "the user's attributes": ("git config core.attributesFile $PWD/../own; echo >../own", "", f"echo '{CRLF}' >../own"),
    "autocrlf": ("", "", "git config core.autocrlf true"),
    "eol": ("echo '* text' >.gitattributes", "", "git config core.eol crlf"),
    "symlinks": ("ln -s a.txt link", "", "git config core.symlinks false"),
    "a filter": (f"echo 'c.txt filter=up' >.gitattributes; {UPPER} cat", "", f"{UPPER} 'tr a-z A-Z'"),
    "other line endings": ("echo '* text' >.gitattributes", r"printf 'text\r\n' >deep/c.txt", ""),
    "modes": ("", "chmod 400 a.txt; chmod +x deep/b.txt; chmod 500 deep .", ""),
    "the same size and time": ("", "cp -p deep/c.txt t; echo next >deep/c.txt; touch -r t deep/c.txt", ""),
    "untracked attributes": ("", f"echo '{CRLF}' >deep/.gitattributes", "echo more >>deep/b.txt"),
    "a link for a folder": ("", "mv deep ../kept; touch ../kept/*; ln -s ../kept deep", ""),
    "a submodule": (
        "git init -q sub; cp a.txt sub; git -C sub add .; git -C sub commit -qm Start; git submodule -q add ./sub",
        "chmod 400 sub/a.txt",
        "git -C sub config core.autocrlf true",
    ),
}


def contents(folder):
    found = {}
    for path in [folder, *folder.rglob("*")]:
        if ".git" not in path.parts:
            found[path.relative_to(folder)] = (path.lstat().st_mode, path.is_file() and path.read_bytes())
    return found


def load(project, name):
    """Each call stands for another command of Dietrich's."""
    repo = Repo.open(project.path)
    (project.root / name).mkdir(exist_ok=True)
    worktree = WorkTree(repo, project.root / name / "checkout", project.root / name / "index")
    worktree.load(repo.tree_of("HEAD"), repo.head())
    return worktree


@pytest.mark.fast
@pytest.mark.parametrize("name", CASES)
def test_a_reused_checkout_equals_a_fresh_one(repository, name):
    at_first, by_a_test, then = CASES[name]
    project = repository(FILES)
    project.must("sh", "-ec", f"{at_first}\ngit add -A; git commit -q --allow-empty -m First")
    reused = load(project, "reused")
    subprocess.run(["sh", "-ec", by_a_test], cwd=reused.path, check=True)
    reused.modified()
    stage = "git add .gitattributes" if "encoding" in then else "git add -A"
    project.must("sh", "-ec", f"{then}\n{stage}; git update-ref HEAD $(git commit-tree -m Then $(git write-tree))")
    assert contents(load(project, "reused").path) == contents(load(project, "fresh").path)
    assert "kept" not in by_a_test or (reused.path.parent / "kept/b.txt").exists()


@pytest.mark.fast
def test_a_file_that_nothing_touched_is_not_written_again(repository):
    """An incremental build goes by its time."""
    project = repository(FILES)
    load(project, "reused")
    file = load(project, "reused").path / "a.txt"
    written_at = file.stat().st_mtime_ns
    project.commit({"deep/c.txt": "other\n"})
    load(project, "reused")
    assert file.stat().st_mtime_ns == written_at


@pytest.mark.fast
def test_a_tree_with_a_path_that_leads_outside_removes_nothing_there(repository):
    project = repository(FILES)
    worktree = load(project, "reused")
    beside = worktree.path.parent / "b.txt"
    beside.touch()
    tree = project.git("mktree", stdin=f"040000 tree {project.git('rev-parse', 'HEAD:deep')}\t..\n")
    with pytest.raises(Inconclusive):
        worktree.load(tree, None)
    assert beside.exists()
