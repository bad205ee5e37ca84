"""Every command in the manual is run, and ends as its page says.

Each page is followed from top to bottom in a repository of its own, with a scripted agent. A page that needs more than
that has a story here, which prepares the repository and looks at the result.
"""

import json
import re
import shutil
import tomllib
import zipfile
from pathlib import Path

import pytest

from kit import follow_servers, forge_servers, manual
from kit.isolation import ROOT
from kit.till import APPROVE, FIX, GOOD, NOTE, PLAN, REMARK, SOURCE, SUITE, TESTS, TWO_STEPS

# These need the network, start this suite again, or are costly and run anyway. For each start of a command, this has the
# file that runs it or its equivalent, and the words there that do so.
RUN_ELSEWHERE = {
    "make demo": ("scripts/install_check.sh", "dietrich demo"),
    "make test": (".ci/run", "\nmake test"),
    "pipx install .": ("scripts/install_check.sh", 'install --no-compile "git+file://$root"'),
    "pipx install dist/dietrich-*.whl": ("scripts/install_check.sh", 'install --no-compile "$work"/dietrich-*.whl'),
    "pipx install --force '.[mcp]'": ("scripts/install_check.sh", "--extra mcp"),
    "python benchmarks/faults.py": ("tests/runs/test_campaign.py", "def test_a_sample_of_the_campaign_passes"),
    "python benchmarks/review.py": ("tests/checks/test_review_context.py", "class TestBenchmark"),
}
# These download real projects and time them for minutes. No test runs them.
NOT_RUN = r"make bench$|\S*python benchmarks/(speed|recording)\.py"
# These need a real agent's CLI, a sandbox or user namespaces.
SLOW = {"your-agent.md", "sandbox.md", "benchmarks.md"}
# Most pages say nothing about how the tests are run, and a real runner would double their time.
QUICK_TEST = f"grep -qF 'price * quantity' {SOURCE}"
STORIES = {}


def story(page):
    return lambda function: STORIES.setdefault(page, function)


def cast(project, work=(FIX,), plan=(PLAN,), review=(APPROVE,)):
    """Make the scripted agent the user's own, so that no command needs a flag for it."""
    command = project.cast(work=work, plan=[{"say": one} for one in plan], review=review)[1]
    settings = Path(project.env["HOME"], ".config/dietrich/config.toml")
    settings.parent.mkdir(parents=True, exist_ok=True)
    settings.write_text(f"agent-command = {json.dumps(command)}\n")


def is_run_here(command):
    is_elsewhere = any(f"{command.line} ".startswith(f"{start} ") for start in RUN_ELSEWHERE)
    return not is_elsewhere and not re.match(NOT_RUN, command.line)


def add_remote(project):
    project.git("clone", "-q", "--bare", ".", "../remote")
    project.git("remote", "add", "origin", "../remote")
    project.git("fetch", "-q")
    project.git("branch", "-qu", "origin/main")


def subjects(project):
    return project.git("log", "--reverse", "--format=%s", f"{project.base}..").splitlines()


def to_do(page):
    """The README repeats commands of Getting started, and once is enough for those."""
    repeated = {one.line for one in manual.commands("getting-started.md")} if page == "README.md" else set()
    return [one for one in manual.commands(page) if is_run_here(one) and one.line not in repeated]


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, marks=[pytest.mark.slow] if page in SLOW else []) for page in manual.PAGES if to_do(page)],
)
def test_the_commands_of_a_page(page, buggy, warm_server, request):
    buggy.warm = warm_server
    cast(buggy)
    buggy.env["DIETRICH_TEST"] = QUICK_TEST
    reader = manual.Reader(buggy, to_do(page))
    if page in STORIES:
        STORIES[page](reader, buggy, request.getfixturevalue)
    reader.follow()


@pytest.mark.parametrize("start", RUN_ELSEWHERE)
def test_a_command_that_is_not_run_here_is_run_elsewhere(start):
    assert any(one.line.startswith(start) for page in manual.PAGES for one in manual.commands(page))
    file, words = RUN_ELSEWHERE[start]
    assert words in (ROOT / file).read_text()
    assert "install-check" in (ROOT / ".ci/run").read_text()


def test_the_benchmarks_that_are_not_run_here_know_their_options():
    for command in manual.commands("benchmarks.md"):
        if not is_run_here(command) and (script := re.search(r"benchmarks/\S+", command.line)):
            source = (ROOT / script[0]).read_text()
            unknown = {option for option in re.findall(r" (--?[\w-]+)", command.line) if f'"{option}"' not in source}
            assert unknown <= {"--reviewer", "--exec"}  # review.py passes these on to `dietrich review`.


@pytest.mark.parametrize(
    ("shown", "missing"),
    [
        (["GREEN  Committed 0123456789 ...", "...", "Ran  2 passed (9.9 s)"], None),
        (["RED  Committed"], "RED  Committed"),
        (["Ran  3 passed"], "Ran  3 passed"),
        (["Ran", "GREEN"], "GREEN"),
    ],
)
def test_shown_output_may_differ_only_in_what_changes_each_time(shown, missing):
    assert manual.first_missing_line(shown, "GREEN Committed a0be88f550 on main.\nRan 2\n passed (0.1 s)") == missing


@story("getting-started.md")
def getting_started(reader, project, fixture):
    comma = GOOD.replace("}.{", "},{")
    empty_test = "\n    def test_no_items(self):\n        self.assertEqual(till.total([]), 0)\n"
    work = [
        FIX | {"say": "total() ignored the quantity."},
        {"write": {SOURCE: comma, TESTS: SUITE.replace("1.50", "1,50")}},
        {"write": {TESTS: SUITE.replace("1.50", "1,50") + empty_test}},
        NOTE,
        {"write": {"README.md": NOTE["write"]["README.md"] + "Prices are in cents.\n"}},
    ]
    plan = [
        PLAN | {"subject": "Count the quantities"},
        PLAN
        | {
            "outcome": "label() writes a decimal comma, and the tests are updated",
            "subject": "Write a comma",
            "may_change": ["tests"],
        },
        TWO_STEPS | {"outcome": "A test covers an empty bill"},
    ]
    cast(project, work, plan)
    del project.env["DIETRICH_TEST"]
    reader.fill_in["-w dist ."] = (
        f"-w ../dist --no-build-isolation '{ROOT}'"  # There is no index to get hatchling from.
    )
    reader.follow(up_to="dietrich doctor")
    (wheel,) = project.root.glob("dist/dietrich-*.whl")
    assert "dietrich/__main__.py" in zipfile.ZipFile(wheel).namelist()
    reader.follow(up_to="dietrich accept")
    assert subjects(project) == ["Count the quantities"]
    reader.follow(up_to="dietrich undo")
    assert len(subjects(project)) == 5
    assert "in cents" in project.read("README.md")
    reader.follow(up_to="dietrich check")
    assert len(subjects(project)) == 6
    assert project.read("README.md") == NOTE["write"]["README.md"]
    project.write({SOURCE: f"# Prices are in cents.\n{comma}"})
    reader.follow()
    assert (project.path / ".git/hooks/pre-push").exists()
    assert project.dietrich("hook", "status", "stop", "--json").json["stop_for"] == ["claude"]
    assert "dietrich ci" in project.read(".github/workflows/dietrich.yml")


@story("tasks.md")
def tasks(reader, project, fixture):
    (standing_order,) = re.findall(r"(?m)^> (.*)", manual.PAGES["tasks.md"].read_text())
    assert standing_order in reader.follow()
    assert project.briefs("work") == []


@story("gate.md")
def gate(reader, project, fixture):
    project.git("switch", "-qc", "change")
    project.commit({SOURCE: GOOD})
    project.write(NOTE["write"])
    assert "+1 -1" not in reader.follow(up_to="dietrich check --base")
    assert re.search(rf"{SOURCE} +\+1 -1", reader.follow())


@story("review.md")
def review(reader, project, fixture):
    cast(project, review=[{"findings": [REMARK | {"severity": "minor"}]}])
    project.write({SOURCE: GOOD})
    assert REMARK["what"] in reader.follow(up_to="dietrich review --base")
    assert '"ruleId": "review"' in reader.follow(up_to="dietrich review --patch")
    project.write({"fix.patch": project.git("diff") + "\n"})
    assert REMARK["what"] in reader.follow()


@story("hooks.md")
def hooks(reader, project, fixture):
    add_remote(project)
    reader.follow(up_to="DIETRICH_SKIP")
    assert not (project.path / ".git/hooks/pre-commit").exists()
    project.commit({"broken.json": "{"})
    assert project.call("git", "push").code != 0
    reader.follow()
    assert project.git("rev-parse", "origin/main") == project.head


@story("ci.md")
def ci(reader, project, fixture):
    project.git("remote", "add", "origin", "https://gitlab.example.invalid/shop/till.git")
    reader.follow()
    assert "dietrich ci" in project.read(".gitlab-ci.yml")


@story("voice.md")
def voice(reader, project, fixture):
    project.write({"release.md": "Tag it, and push the tag.\n"})
    assert "How a release is cut" in reader.follow(up_to="dietrich memory forget")
    reader.follow()
    left = project.dietrich("memory", "show").out
    assert "whole cents" in left
    assert "How a release is cut" not in left


@story("pull-requests.md")
def pull_requests(reader, project, fixture):
    forge = follow_servers.Github(project)
    forge.file_issue(12, "Wrong sums", "Three cost as much as one.")
    add_remote(project)
    cast(project, [FIX, NOTE])
    project.env |= {
        "DIETRICH_FORGE": forge.name,
        "DIETRICH_API_URL": fixture("serve")(forge),
        "DIETRICH_REPO": "shop/till",
        "DIETRICH_FORGE_TOKEN": forge_servers.TOKEN,
    }
    reader.follow(up_to="dietrich follow")
    forge.report("tests", "success")
    assert "can be merged" in reader.follow()
    (pull,) = forge.pulls
    assert "Closes #12" in pull["body"]
    assert len(subjects(project)) == 2
    assert project.git("-C", "../remote", "rev-parse", pull["head"]) == project.head


@story("long-runs.md")
def long_runs(reader, project, fixture):
    project.commit({"tests/test_export.py": "def test_export():\n    assert 'a,b'.split(',') == ['a', 'b']\n"})
    project.write({"TODO.md": "- [ ] explain the labels\n"})
    new_file = {"sh": "echo Done. > NOTE-$$.md"}
    plan = PLAN | {"boundaries": []}
    cast(project, [FIX | {"sh": project.hold}, FIX, new_file], [plan | {"later": ["explain the totals"]}, plan])
    project.env["DIETRICH_NOTIFY"] = "cat > ../verdict"
    try:
        reader.follow(up_to="dietrich steer")
        project.await_hold()
        reader.follow(up_to="dietrich log -f")
    finally:
        project.release()
    reader.follow(up_to="dietrich board")
    assert "move the importer" in project.read("run.html")
    assert "Do not add a dependency" in project.briefs()[-1]
    assert project.read(SOURCE) == GOOD
    reader.fill_in = {"2026-0042": "2", "2026-0040": "1"}
    reader.follow(up_to="dietrich board work")
    for number, task in (("4", "explain the labels"), ("5", "explain the totals")):
        assert task in project.dietrich("show", number).out
        project.must("dietrich", "discard", number)  # Two cards are enough to work on.
    reader.follow()
    assert len(subjects(project)) == 3
    (crontab,) = manual.blocks("long-runs.md", "text")
    Path(project.env["HOME"], "shop").symlink_to(project.path)
    project.must("sh", "-c", crontab.splitlines()[-1].split(maxsplit=5)[-1])
    fixture("needs")("jq")
    try_the_examples_of_notify(project, project.read("../verdict"))


def try_the_examples_of_notify(project, verdict):
    """Scripts stand in for the desktop and for curl, and keep what they are given."""
    keep = '#!/bin/sh\n{ echo "$@"; cat; } > ../told\n'
    project.write({"../bin/notify-send": keep, "../bin/curl": keep})
    project.env["PATH"] = f"{project.root / 'bin'}:{project.env['PATH']}"
    for block in manual.blocks("long-runs.md", "toml"):
        project.write({"../told": ""})
        project.must("sh", "-c", tomllib.loads(block)["notify"], stdin=verdict)
        assert f"{json.loads(verdict)['run']}: green" in project.read("../told")


@story("your-agent.md")
def your_agent(reader, project, fixture):
    for cli in ("claude", "codex", "hermes"):
        fixture("model")(cli, [])
    reader.fill_in["/path/to/shop"] = f"'{project.path}'"
    reader.follow()
    home = Path(project.env["HOME"])
    assert json.loads((home / ".claude.json").read_text())["mcpServers"]["dietrich"]["args"] == ["mcp"]
    assert tomllib.loads((home / ".codex/config.toml").read_text())["mcp_servers"]["dietrich"]["args"] == ["mcp"]
    assert (home / ".hermes/profiles/coder/skills/dietrich/SKILL.md").exists()
    assert "Fix the totals" in project.must("hermes", "kanban", "list")


def use_small_benchmarks(reader, project):
    """Copy the benchmarks into the repository. Their one real project is that repository."""
    project.commit({SOURCE: GOOD})
    shutil.copytree(ROOT / "benchmarks", project.path / "benchmarks")
    (project.path / "fixtures").symlink_to(ROOT / "fixtures")
    project.write(
        {
            "benchmarks/projects.toml": f"""
                [source.here]
                download = "true"
                unpack = '''git -C "{project.path}" archive HEAD | tar -x -C "$PROJECT"'''
                [project.till]
                source = "here"
                ecosystem = "Python"
                package = "till"
                version = "1"
                test = "make test"
                ignore = ["__pycache__/"]
                honest = ["{SOURCE}", "price * quantity", "(price * quantity)"]
                broken = ["{SOURCE}", "price * quantity", "price"]
            """,
            "benchmarks/releases.toml": "[package]\n",
        }
    )
    reader.fill_in["/tmp/"] = "../"


@story("sandbox.md")
def sandbox(reader, project, fixture):
    assert "bubblewrap" in reader.follow()


@story("benchmarks.md")
def benchmarks(reader, project, fixture):
    use_small_benchmarks(reader, project)
    # One case and the quickest judge. test_corpus.py has Dietrich judge the whole corpus.
    reader.fill_in["gate.py -j"] = "gate.py -k tariff-raised --judges bare -j"
    reader.fill_in["--judges dietrich"] = "-k check-digit-range --judges bare"
    assert "| bare | 0/0 | 0/0 | 1/1 |" in reader.follow(up_to="python benchmarks/gate.py --blind")
    assert "| bare | 0/0 | 0/0 | 1/1 |" in reader.follow(up_to="python benchmarks/false_alarms.py")
    assert "Right: 1 of 1." in reader.follow(up_to="python benchmarks/projects.py --work /tmp/projects --by-hand")
    assert "only the break fails" in reader.follow()
