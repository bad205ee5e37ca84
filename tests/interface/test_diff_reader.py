"""The diff readers agree with real git on generated trees."""

import os
import random

import pytest

from dietrich.git import Entry, Repo, diff, patches, trees

NAMES = [
    "a.py",
    "x b/y.txt",
    "é ü.txt",
    'q"uote',
    "back\\slash",
    "tab\there",
    "new\nline",
    "[a].py",
    "-dash",
    "caf\udce9",
    "d/e/f",
    "b/a",
    "end ",
]
LINES = [
    b"",
    b"-- a",
    b"++ b",
    b"@@ -1 +1 @@",
    b"diff --git a/x b/x",
    b"\\ x",
    b"crlf\r",
    b"lone\rcr",
    b"\x0c",
    "\u2028".encode(),
    b"caf\xe9",
]
SETTINGS = {
    "color.ui": "always",
    "diff.noprefix": "true",
    "diff.external": "false",
    "diff.suppressBlankEmpty": "true",
    "diff.context": "0",
}


def content(rng, old=b""):
    lines = old.split(b"\n") if old else []
    for _ in range(rng.randint(0, 4) if old else rng.randint(0, 40)):
        at = rng.randint(0, len(lines))
        lines[at : at + rng.randint(0, 2 if old else 0)] = [
            rng.choice([*LINES, *(b"line %d" % rng.getrandbits(30),) * 20])
        ]
    return b"\n".join(lines)


def pair(rng):
    old = {name: ("100644", content(rng)) for name in rng.sample(NAMES, 7)}
    new = {}
    free = [name for name in NAMES if name not in old]
    for name, (mode, data) in old.items():
        fate = rng.choice(["edit", "edit", "edit", "delete", "rename", "mode", "link", "binary", "module", "empty"])
        fates = {
            "mode": ("100755", data),
            "link": ("120000", b"a.py"),
            "binary": (mode, b"\0\xff"),
            "module": ("160000", b""),
            "empty": (mode, b""),
        }
        if fate != "delete":
            new[free.pop() if fate == "rename" and free else name] = fates.get(fate) or (mode, content(rng, data))
    return old, new | {name: ("100644", content(rng)) for name in free[:1]}


def store(repo, files):
    entries = {
        name: Entry(mode, "1" * 40 if mode == "160000" else repo.store(data)) for name, (mode, data) in files.items()
    }
    return trees.edit(repo, repo.empty_tree, entries)


def edits(changes):
    return sorted(
        (change.path, line.mark, line.old or line.new, line.text) for change in changes for line in change.lines("+-")
    )


@pytest.mark.fast
@pytest.mark.parametrize("seed", range(25))
def test_paths_and_line_numbers(repository, seed):
    project = repository({})
    old, new = pair(random.Random(seed))
    for setting in SETTINGS.items():
        project.git("config", *setting)
    repo = Repo.open(project.path)
    base = store(repo, old)
    tree = store(repo, new)
    changes = diff.changes(repo, base, tree)
    # The second listing is made from the first.
    assert [*repo.files(base), *repo.files(tree).items()] == [
        *sorted(old),
        *sorted(Repo.open(project.path).files(tree).items()),
    ]
    assert {path for change in changes for path in change.paths} == {
        name for name in NAMES if old.get(name) != new.get(name)
    }
    counted = repo.git("diff-tree", "-r", "-M", "--numstat", "-z", base, tree).out.split(b"\0")
    assert sum(len(change.lines("+")) for change in changes) == sum(
        int(row.split()[0]) for row in counted if row[:1].isdigit()
    )
    for change in (change for change in changes if not change.new or change.new.mode != "160000"):
        for line in change.lines("+- "):
            for files, path, number in ((old, change.old_path, line.old), (new, change.path, line.new)):
                if number:
                    assert os.fsencode(line.text) == files[path][1].split(b"\n")[number - 1].rstrip(b"\r")
    bare = patches.read(repo.git("diff-tree", "-r", "-M", "-p", base, tree).out)
    assert {(change.old_path, change.path) for change in bare} == {(change.old_path, change.path) for change in changes}
    assert edits(bare) == edits(changes)


def test_source_with_a_nul_byte_in_a_comment_is_read_as_text(repo):
    base = store(repo, {"a.js": ("100644", b"let a = 1;\n")})
    tree = store(repo, {"a.js": ("100644", b"let a = 2; // \0\n")})
    assert edits(diff.changes(repo, base, tree))[0] == ("a.js", "+", 1, "let a = 2; // \0")
