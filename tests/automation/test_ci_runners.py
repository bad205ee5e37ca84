"""The workflows that `init --ci` writes, unedited, under act and gitlab-ci-local.

Both run a job on this machine and ignore its image. The actions that would download something are stand-ins.
"""

import json
import shutil
import subprocess
import sys

import pytest

from kit import agents, forge_servers, order_servers
from kit.forge_servers import TOKEN
from kit.isolation import ROOT, TOOLS
from kit.project import GREEN

pytestmark = pytest.mark.slow

PYTHON = {
    "requirements.txt": "six\n",
    "requirements-test.txt": "pytest\n",
    "shout.py": "import six\n\n\ndef shout(word):\n    return six.ensure_str(word).upper()\n",
    "tests/test_shout.py": "from shout import shout\n\n\ndef test_loud():\n    assert shout(b'a') == 'A'\n",
}
NODE = {
    "package.json": json.dumps({"name": "shout", "scripts": {"test": "node --test"}}),
    "shout.js": "const text = require('text');\n\nexports.shout = (word) => text(word).toUpperCase();\n",
    "test/shout.test.js": (
        "const assert = require('assert');\nconst { shout } = require('../shout');\n\n"
        "require('node:test')('test_loud', () => assert.equal(shout('a'), 'A'));\n"
    ),
    ".gitignore": "node_modules\n",
}
SETS_NOTHING_UP = "runs: {using: composite, steps: [{shell: bash, run: 'true'}]}"
UPLOADS = """
inputs: {name: {}, path: {}, if-no-files-found: {}}
runs: {using: composite, steps: [{shell: bash, run: 'cp -r "${{ inputs.path }}" "$ARTIFACTS"'}]}
"""
DOWNLOADS = """
inputs: {name: {}, path: {}}
runs: {using: composite, steps: [{shell: bash, run: 'cp -r "$ARTIFACTS" "${{ inputs.path }}"'}]}
"""
BRANCH_PIPELINE = """
stages: [verify]
unit:
  stage: verify
  image: node:22
  before_script: [npm ci]
  script: [npm test]
"""


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    return next(folder.glob("*.whl"))


class Pipeline:
    """A project with Dietrich's CI files on `main`, and a machine that has none of its packages."""

    def __init__(self, project, forge, serve, wheel):
        self.project = project
        self.source = "shout.py" if (project.path / "shout.py").exists() else "shout.js"
        self.wheel = wheel
        self.server = forge(project)
        self.url = serve(self.server)
        self.page = project.root / "artifacts/dietrich.html"
        assert project.dietrich("init", "--ci", self.server.name).code == GREEN
        project.git("remote", "add", "origin", f"{self.url}/shop/till.git")
        project.commit({})
        project.git("update-ref", "refs/remotes/origin/main", "main")
        project.git("switch", "-qc", "change")
        project.env["PATH"] = project.env["PATH"].replace(f"{sys.prefix}/bin:", "")
        project.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": f"{TOOLS}/wheels {TOOLS}/project-wheels"}
        project.env |= {"PIP_COMPILE": "false", "npm_config_offline": "true", "npm_config_audit": "false"}

    def judge(self, old, new):
        self.project.commit({self.source: self.project.read(self.source).replace(old, new)})
        shutil.rmtree(self.page.parent, ignore_errors=True)
        self.page.parent.mkdir()
        return self.act() if self.server.name == "github" else self.gitlab_ci_local()

    def act(self):
        project = self.project
        sides = {"head": project.head, "base": project.git("rev-parse", "main")}
        pull = {side: {"sha": commit, "repo": {"id": 1}} for side, commit in sides.items()}
        project.write({"../event.json": json.dumps({"pull_request": {"number": 1, **pull}})})
        return self.act_on("pull_request", "../event.json", "-W", ".github/workflows/dietrich.yml")

    def act_on(self, event, file, *options):
        project = self.project
        project.write({"../nothing/action.yml": SETS_NOTHING_UP, "../uploads/action.yml": UPLOADS})
        stand_ins = {"setup-python@v5": "nothing", "setup-node@v4": "nothing", "upload-artifact@v4": "uploads"}
        project.write({"../downloads/action.yml": DOWNLOADS})
        stand_ins["download-artifact@v4"] = "downloads"
        project.env |= {"ACT_DISABLE_VERSION_CHECK": "1", "ARTIFACTS": str(self.page.parent)}
        return project.call(
            *("act", event, "-e", file, "--platform=ubuntu-latest=-self-hosted", *options),
            *("--action-offline-mode", "--container-daemon-socket=-", "--no-cache-server"),
            *("--cache-server-addr=127.0.0.1", "--artifact-server-addr=127.0.0.1"),
            *(f"--local-repository=actions/{name}={project.root / folder}" for name, folder in stand_ins.items()),
            *(f"--secret=GITHUB_TOKEN={TOKEN}", f"--var=DIETRICH_SOURCE={self.wheel}"),
            *(f"--env=GITHUB_API_URL={self.url}", "--env=GITHUB_REPOSITORY=shop/till"),
        )

    def gitlab_ci_local(self):
        project = self.project
        variables = {"DIETRICH_SOURCE": self.wheel, "CI_DEFAULT_BRANCH": "main"}
        only_for_an_environment = {"DIETRICH_FORGE_TOKEN": {"values": {"dietrich": TOKEN}}}
        project.write({"../variables.yml": json.dumps(only_for_an_environment)})
        variables |= {"CI_API_V4_URL": f"{self.url}/api/v4", "CI_PROJECT_ID": "shop/till"}
        if self.source == "shout.js":
            variables |= {"CI_OPEN_MERGE_REQUESTS": "shop/till!1"}
        else:
            variables |= {"CI_PIPELINE_SOURCE": "merge_request_event", "CI_MERGE_REQUEST_IID": "1"}
            variables["CI_MERGE_REQUEST_DIFF_BASE_SHA"] = project.git("rev-parse", "main")
        options = [f"--variable={name}={value}" for name, value in variables.items()]
        options.append("--variables-file=../variables.yml")
        done = project.call("gitlab-ci-local", "--force-shell-executor", "--shell-isolation", *options)
        (project.path / "dietrich.html").rename(self.page)
        (project.path / "dietrich-verdict.json").unlink()
        return done


def with_a_dependency(project):
    package = json.dumps({"name": "text", "version": "1.0.0"})
    project.write({"../text/package.json": package, "../text/index.js": "module.exports = String;\n"})
    project.must("npm", "pack", "--offline", "../text")
    project.must("npm", "install", "--offline", "--no-audit", "--package-lock-only", "./text-1.0.0.tgz")


@pytest.mark.parametrize("files", [PYTHON, NODE], ids=["python", "node"])
@pytest.mark.parametrize("forge", [forge_servers.Github, forge_servers.Gitlab], ids=["act", "gitlab-ci-local"])
def test_the_written_workflow_gives_green_and_red(repository, needs, serve, wheel, files, forge):
    for program in ("node", "act") if forge.name == "github" else ("node", "gitlab-ci-local", "rsync"):
        needs(program)
    project = repository(files)
    if files is NODE:
        with_a_dependency(project)
        project.write({".gitlab-ci.yml": BRANCH_PIPELINE})
    pipeline = Pipeline(project, forge, serve, wheel)

    assert pipeline.judge("word", "words").code == 0
    (summary,) = pipeline.server.comments
    assert "green" in summary["body"]
    assert "1 passed" in summary["body"]
    assert "1 passed" in pipeline.page.read_text()

    assert pipeline.judge(*(("upper", "lower") if files is PYTHON else ("Upper", "Lower"))).code == 1
    (summary,) = pipeline.server.comments
    assert "red" in summary["body"].split("\n")[2]
    assert "loud" in summary["body"]
    assert "test_loud" in pipeline.page.read_text()
    assert [state for _, state in pipeline.server.statuses] == (
        ["success", "failure"] if forge.name == "github" else []
    )


def test_the_workflow_for_orders_has_the_real_claude_open_a_pull_request(repository, needs, serve, wheel, model):
    needs("act")
    wrong = {"shout.py": PYTHON["shout.py"].replace("upper", "lower")}
    project = repository(PYTHON | wrong | {".dietrich.toml": 'planner = "none"\nreviewer = "none"\n'})
    pipeline = Pipeline(project, order_servers.Github, serve, wheel)
    pipeline.page.parent.mkdir()
    project.git("switch", "-q", "main")
    project.git("clone", "-q", "--bare", ".", "../remote")
    project.git("config", "--global", f"url.{project.root}/remote.insteadOf", f"{pipeline.url}/shop/till.git")
    model("claude", [*agents.replace_file("claude", "shout.py", PYTHON["shout.py"]), {"say": "Done."}])
    secret = f"--secret=ANTHROPIC_API_KEY={project.env.pop('ANTHROPIC_API_KEY')}"

    event = pipeline.server.order(order_servers.ISSUE, "/dietrich make it loud")["GITHUB_EVENT_PATH"]
    done = pipeline.act_on("issue_comment", event, secret)
    assert done.code == 0
    assert "give-up" not in done.out
    (pull,) = pipeline.server.pulls
    assert "upper" in project.git("-C", "../remote", "show", f"{pull['head']}:shout.py")
    (answer,) = pipeline.server.answers(order_servers.ISSUE)
    assert "Opened" in answer
    assert "1 passed" in (pipeline.page.parent / "order/dietrich.html").read_text()
