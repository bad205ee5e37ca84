"""What `dietrich init --ci` writes for a repository."""

import json
import re
import sys

import pytest
import yaml

from dietrich.setup.ci import installs, scripts
from dietrich.setup.ci.gitlab_pipeline import Pipeline
from dietrich.setup.ci.yaml_text import load
from kit.isolation import ROOT
from kit.project import GREEN, WRONG_CALL

PYTEST = {"tests/test_a.py": "def test_a():\n    assert True\n"}
JEST = {"package.json": '{"scripts": {"test": "jest"}}', "a.test.js": ""}
PACKAGE = '[project]\nname = "a"\n'
WORKFLOW = """
on: [push, pull_request]
env: {TZ: UTC, NPM_TOKEN: "${{ secrets.NPM_TOKEN }}"}
jobs:
  lint:
    runs-on: ubuntu-latest
    steps: [{run: pip install ruff}, {run: ruff check .}]
  windows:
    runs-on: windows-latest
    steps: [{run: choco install make}, {run: pytest}]
  tests:
    runs-on: ${{ matrix.os }}
    strategy:
      matrix:
        os: [macos-latest, ubuntu-22.04]
        python: [3.9, 3.10, pypy3.11, 3.15-dev]
        include: [{python: 3.10, extra: fast}]
    services:
      db: {image: "postgres:16", ports: ["5432:5432"], env: {POSTGRES_PASSWORD: postgres}}
    steps:
      - uses: actions/checkout@v4
        with: {submodules: true, ref: main}
      - uses: actions/setup-python@v6
        with: {python-version: "${{ matrix.python }}"}
      - {uses: actions/cache@v4, id: cache, with: {path: x, key: y}}
      - if: steps.cache.outputs.cache-hit != 'true'
        run: pip install -e '.[${{ matrix.extra }}]'
      - {if: "matrix.os == 'macos-latest'", run: brew install libpq}
      - {name: Log in, run: "login ${{ secrets.REGISTRY }}"}
      - run: ruff check .
      - env: {DATABASE_URL: "postgres://localhost/test"}
        run: |
          python manage.py migrate
          coverage run -m pytest
      - run: upload-coverage
"""
AFTER_A_BUILD = """
on: push
jobs:
  tests:
    strategy: {matrix: {python: "${{ fromJson(needs.build.outputs.versions) }}"}}
    steps:
      - uses: actions/download-artifact@v4
      - run: tar xf dist/*.tar.gz && rm -rf src
      - {uses: actions/setup-python@v6, with: {python-version: "${{ matrix.python }}"}}
      - run: uvx --with tox-uv tox run
"""
PIPELINE = """
include: [{local: ci/shared.yml}]
stages: [prepare, verify]
default:
  tags: [docker]
style:
  stage: prepare
  script: [ruff check .]
unit:
  extends: .python
  stage: verify
  services: ["postgres:16"]
  parallel: {matrix: [{VERSION: [3.9, 3.10]}]}
  script:
    - !reference [.database, script]
    - pytest --cov
    - upload-coverage
"""
SHARED = """
.python: &python
  image: python:$VERSION
  variables: {TZ: UTC}
  before_script: [pip install -r requirements.txt]
.database:
  <<: *python
  script: [python manage.py migrate]
"""


def github_job(project):
    assert project.dietrich("init", "--ci", "github").code == GREEN
    return yaml.safe_load(project.read(".github/workflows/dietrich.yml"))["jobs"]["test"]


def set_up(job):
    """The steps between the sandbox's preparation and Dietrich's start, one line for each command."""
    names = [step.get("name") for step in job["steps"]]
    lines = []
    for step in job["steps"][names.index("Prepare the sandbox") + 1 : names.index("Test")]:
        if "uses" in step:
            lines.append(" ".join([step["uses"], *step.get("with", {}).values()]))
        place = f"{step['working-directory']}: " if "working-directory" in step else ""
        lines += [place + line for line in step.get("run", "").splitlines() if not line.startswith("command -v")]
    return lines


def pip(*sources):
    return ["python3 -m venv .venv", *(f".venv/bin/pip install {one}" for one in sources)]


PYTHON = "actions/setup-python@v5 3.12"
NODE = "actions/setup-node@v4 22"
SET_UPS = {
    "requirements": (
        PYTEST | {"requirements.txt": "six", "requirements-test.txt": "pytest", "requirements-docs.txt": "sphinx"},
        [PYTHON, *pip("-r requirements.txt", "-r requirements-test.txt")],
    ),
    "an extra, on an old Python": (
        PYTEST | {"pyproject.toml": f'{PACKAGE}requires-python = "<3.10"\noptional-dependencies = {{dev = [], test = []}}'},
        ["actions/setup-python@v5 3.9", *pip("-e '.[test]'", "pytest")],
    ),
    "tox": (
        PYTEST | {"setup.py": "", "tox.ini": "[testenv]\ndeps =\n  mock>=5\n  old: six\n", ".python-version": "\ufeff3.10\r\n"},
        ["actions/setup-python@v5 3.10", *pip("-e .", "'mock>=5'", "pytest")],
    ),
    "a uv workspace": (
        {"uv.lock": "", "pyproject.toml": "[tool.uv.workspace]\n[dependency-groups]\ntest = []", "a/pyproject.toml": PACKAGE, "a/test_a.py": ""},
        [PYTHON, "uv sync --frozen --all-packages --group test"],
    ),
    "Poetry": (
        PYTEST | {"pyproject.toml": '[tool.poetry.dependencies]\npython = "^3.13"\n[tool.poetry.group.test]'},
        ["actions/setup-python@v5 3.13", "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction --with test"],
    ),
    "npm": (JEST | {"package-lock.json": "{}", ".nvmrc": "v20.11\n"}, ["actions/setup-node@v4 20.11", "npm ci"]),
    "a pnpm workspace": (
        {"package.json": "{}", "pnpm-workspace.yaml": "packages: [a]", "a/package.json": JEST["package.json"]},
        [NODE, "pnpm install"],
    ),
    "yarn": (
        JEST | {"yarn.lock": "", "package.json": '{"engines": {"node": ">=16 <19"}}'},
        ["actions/setup-node@v4 16", "yarn install --frozen-lockfile"],
    ),
    "subprojects, and an example": (
        {"api/go.mod": "go 1.24.1", "api/a_test.go": "", "api/b_test.go": ""}
        | {f"{folder}/{name}": text for folder in ("web", "examples/web") for name, text in JEST.items()},
        ["actions/setup-go@v5 1.24", NODE, "api: go mod download", "web: npm install --no-package-lock"],
    ),
    "Rust": ({"Cargo.toml": ""}, ["dtolnay/rust-toolchain@stable clippy, rustfmt", "cargo fetch"]),
    "Maven": ({"pom.xml": "<java.version>21</java.version>"}, ["actions/setup-java@v4 temurin 21"]),
    "Ruby": ({"Gemfile": "", ".tool-versions": "ruby 3.2.2"}, ["ruby/setup-ruby@v1 3.2.2", "bundle install"]),
    "PHP": ({"composer.json": "{}"}, ["shivammathur/setup-php@v2 8.3", "composer install --no-interaction"]),
    "Perl": ({"cpanfile": ""}, ["shogo82148/actions-setup-perl@v1 5", "cpanm --notest --installdeps ."]),
    "a manifest that no test needs": (JEST | {"Gemfile": "", "yarn.lock": ""}, [NODE, "yarn install --frozen-lockfile"]),
    "nothing": ({"README.md": ""}, []),
    "a workflow that is broken": (JEST | {".github/workflows/ci.yml": "jobs: ["}, [NODE, "npm install --no-package-lock"]),
    "a workflow for one of two projects": (
        PYTEST
        | {f"web/{name}": text for name, text in JEST.items()}
        | {".github/workflows/ci.yml": "on: push\njobs: {a: {defaults: {run: {working-directory: web}}, steps: [{run: npm ci}, {run: npm test}]}}"},
        [NODE, PYTHON, "web: npm ci", *pip("pytest")],
    ),
    "a workflow that installs only tox": (
        PYTEST | {"setup.py": "", ".github/workflows/ci.yml": "on: push\njobs: {a: {steps: [{run: pip install tox}, {run: tox}]}}"},
        [PYTHON, "pip install tox", "python3 -m pip install -e .", "python3 -m pip install pytest"],
    ),
    "a workflow that tests another job's build": (
        PYTEST | {".github/workflows/ci.yml": AFTER_A_BUILD},
        [PYTHON, *pip("pytest")],
    ),
    "a workflow that gets tox from a file": (
        PYTEST
        | {"setup.py": "", "ci/needs.txt": "tox\n"}
        | {".github/workflows/ci.yml": "on: push\njobs: {a: {steps: [{run: pip install -r ci/needs.txt}, {run: tox}]}}"},
        [PYTHON, "pip install -r ci/needs.txt", "python3 -m pip install -e .", "python3 -m pip install pytest"],
    ),
    "an action of the project's own": (
        JEST
        | {".github/workflows/ci.yml": "on: push\njobs: {a: {steps: [{uses: ./ready}, {run: npm test}]}}"}
        | {"ready/action.yml": "runs:\n  steps:\n  - uses: actions/setup-node@v6\n  - run: npm ci\n"},
        ["./ready"],
    ),
}  # fmt: skip


@pytest.mark.fast
@pytest.mark.parametrize(("files", "expected"), SET_UPS.values(), ids=SET_UPS)
def test_the_toolchains_and_the_installs(repository, files, expected):
    assert set_up(github_job(repository(files))) == expected


@pytest.mark.fast
@pytest.mark.parametrize("saved", [WORKFLOW, "\ufeff" + WORKFLOW.replace("\n", "\r\n")], ids=["plain", "BOM and CRLF"])
def test_the_projects_own_test_job_is_followed(repository, needs, saved):
    project = repository(PYTEST | {"pyproject.toml": PACKAGE, ".github/workflows/ci.yml": saved})
    job = github_job(project)
    assert set_up(job) == ["actions/setup-python@v6 3.10", "pip install -e '.[fast]'", "brew install libpq", "python manage.py migrate"]  # fmt: skip
    assert [step["if"] for step in job["steps"][:-1] if "if" in step] == ["matrix.os == 'macos-latest'"]
    assert job["strategy"] == {"matrix": {"os": ["ubuntu-22.04"]}}
    assert job["runs-on"] == "ubuntu-22.04"
    assert job["env"] == {"TZ": "UTC"}
    assert job["services"] == yaml.safe_load(WORKFLOW)["jobs"]["tests"]["services"]
    assert job["steps"][0]["with"] == {"fetch-depth": 0, "persist-credentials": False, "submodules": True}
    assert job["steps"][-2]["env"]["DATABASE_URL"] == "postgres://localhost/test"
    assert "secrets." not in json.dumps(job)
    assert project.call(needs("actionlint"), ".github/workflows/dietrich.yml").code == 0


def after(steps, job=""):
    """A workflow that runs these steps, and then the tests."""
    return {".github/workflows/ci.yml": f"on: push\njobs:\n  a: {{{job}steps: [{steps}, {{run: npm test}}]}}"}


SECRET = "'${{ secrets.KEY }}'"
UNFIT_STEPS = [
    "{run: npm publish}",
    "{uses: peaceiris/actions-gh-pages@v4}",
    f"{{uses: webfactory/ssh-agent@v1, with: {{ssh-private-key: {SECRET}}}}}",
    "{uses: ruby/setup-ruby@v1, with: {ruby-version: '${{ needs.versions.outputs.latest }}'}}",
    "{if: false, run: switched-off}",
    "{name: Run tests, run: ./everything}",
    f"{{uses: {SECRET}}}",
    "{uses: true}",
]


def test_steps_that_ship_or_test_or_lack_an_input_are_left_out(repository):
    fit = f"{{uses: a/setup-b@v1, with: {{token: {SECRET}}}}}, {{run: npm ci, continue-on-error: true}}"
    job = github_job(repository(JEST | after(", ".join([*UNFIT_STEPS, fit]))))
    assert set_up(job) == [NODE, "a/setup-b@v1", "npm ci"]
    assert {"continue-on-error": True, "run": "npm ci"} in job["steps"]


@pytest.mark.parametrize(
    "files",
    [
        after("{run: ./upload}", "environment: live, "),
        after("{run: ''}", "services: '${{ vars.SERVICES }}', "),
        {".github/workflows/ci.yml": "on: push\njobs: &jobs {a: *jobs}"},
    ],
)
def test_a_job_that_cannot_be_followed_gives_the_usual_set_up(repository, files):
    assert set_up(github_job(repository(JEST | files))) == [NODE, "npm install --no-package-lock"]


@pytest.mark.fast
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("[Node.js 0.10, Node.js 18.x, Node.js 9.x]", "Node.js 18.x"),
        ("[1.56, stable, beta]", "stable"),
        ("[ubuntu-latest, ubuntu-20.04]", "ubuntu-latest"),
    ],
)
def test_the_newest_row_of_a_matrix_is_taken(repository, values, expected):
    files = after("{run: 'use ${{ matrix.v }}'}", f"strategy: {{matrix: {{v: {values}}}}}, ")
    assert f"use {expected}" in set_up(github_job(repository(JEST | files)))


@pytest.mark.parametrize(
    "command",
    [
        "pip install -e . \\\n  pytest",
        "npx prisma migrate deploy",
        "php artisan vendor:publish",
        "bundle install --deployment",
        "docker compose -f deploy/test.yml up -d",
        "cargo build --release",
        "cmake --preset release",
        "gh release download v1",
        "rustup component add clippy",
        "cat > a <<EOF\nit's lint\nEOF",
        "python -c '\nimport lint\n'",
        "if [ -f a ]; then\n  pip install -r a  # It's optional.\nfi",
    ],
)
def test_a_command_that_prepares_is_kept_whole(command):
    script = (
        f"# Don't deploy yet.\n{command}\nflake8 .\ndocker push a\n./deploy.sh\nyarn release\nprepare\npytest\nreport"
    )
    assert scripts.set_up_in(script) == [command, "prepare"]


@pytest.mark.parametrize(
    "command",
    [
        "cargo nextest run",
        "${{ env.CARGO }} test",
        "gotestsum ./...",
        "pnpm --filter a test",
        "yarn jest",
        "npx vitest",
        "./scripts/test.sh",
        "if true; then\n  pytest\nfi",
    ],
)
def test_the_test_run_is_not_copied(command):
    assert scripts.set_up_in(f"prepare\n{command}\nnpm test") == ["prepare"]


@pytest.mark.parametrize(
    "job",
    [
        "deploy: {tags: [live], script: [./upload, npm test]}",
        "a: {environment: live, tags: [live], script: [./upload]}",
        "spec: {inputs: {image: {default: node}}}\n---\na: {image: '$[[ inputs.image ]]', script: [npm test]}",
    ],
)
def test_a_gitlab_job_that_is_unfit_lends_nothing(repository, job):
    project = repository(JEST | {".gitlab-ci.yml": job})
    project.dietrich("init", "--ci")
    written = yaml.safe_load(project.read(".gitlab/ci/dietrich.yml"))["dietrich-test"]
    assert written["image"] == "node:22"
    assert written["before_script"][3:] == ["npm install --no-package-lock"]
    assert "tags" not in written


def test_a_pipeline_that_has_the_job_gets_no_second_one(repository):
    project = repository({".gitlab-ci.yml": "dietrich: {script: dietrich ci}"})
    done = project.dietrich("init", "--ci")
    assert done.code == WRONG_CALL
    assert "a job `dietrich` already" in done.err
    assert project.git("status", "--porcelain") == ""


def test_only_a_first_ci_file_warns_of_auto_devops(repository):
    project = repository({".gitignore": ".gitlab-ci.yml"})
    assert "Auto DevOps" in project.dietrich("init", "--ci", "gitlab").out
    project.git("clean", "-fdx")
    project.write({".gitlab-ci.yml": "a: {script: x}"})
    assert "Auto DevOps" not in project.dietrich("init", "--ci", "gitlab").out


def test_a_job_in_a_container_gets_git_first(repository, needs):
    workflow = "on: push\njobs: {a: {container: 'node:20-slim', steps: [{run: npm test}]}}"
    project = repository(JEST | {".github/workflows/ci.yml": workflow})
    job = github_job(project)
    assert job["container"] == "node:20-slim"
    assert "safe.directory" in job["steps"][0]["run"]
    assert project.call(needs("actionlint"), ".github/workflows/dietrich.yml").code == 0


def test_the_user_hears_what_was_left_out(repository):
    done = repository(PYTEST | {".github/workflows/ci.yml": WORKFLOW}).dietrich("init", "--ci")
    assert "follows the job `tests` of .github/workflows/ci.yml" in done.out
    assert "left out: the step `Log in`, NPM_TOKEN." in done.out


@pytest.mark.fast
@pytest.mark.parametrize(
    ("remote", "existing", "first"),
    [
        ("git@github.com:shop/till.git", ".gitlab-ci.yml", ".github/workflows/dietrich.yml"),
        ("https://gitlab.example.invalid/shop/till", "README.md", ".gitlab-ci.yml"),
        ("https://git.example.invalid/shop/till", ".gitlab-ci.yml", ".gitlab/ci/dietrich.yml"),
        ("https://codeberg.org/shop/till", "README.md", ".gitea/workflows/dietrich.yml"),
        ("https://codeberg.org/shop/till", ".github/workflows/ci.yml", ".github/workflows/dietrich.yml"),
        ("../elsewhere", ".forgejo/workflows/ci.yml", ".forgejo/workflows/dietrich.yml"),
    ],
)
def test_the_forge_is_found(repository, remote, existing, first):
    project = repository({existing: ""})
    project.git("remote", "add", "origin", remote)
    assert project.dietrich("init", "--ci", "--json").json["files"][0] == first


@pytest.mark.parametrize("words", [["--ci"], ["--ci", "jenkins"]])
def test_an_unknown_forge_is_asked_for(repository, words):
    project = repository(PYTEST)
    done = project.dietrich("init", *words)
    assert done.code == WRONG_CALL
    assert "gitlab" in done.err
    assert project.git("status", "--porcelain") == ""


def test_a_project_in_a_folder_is_judged_there(repository):
    project = repository({"my app/.dietrich.toml": "", "my app/test_a.py": ""})
    for forge in ("github", "gitlab"):
        project.dietrich("init", "--ci", forge, cwd="my app")
    for job in yaml.safe_load(project.read(".github/workflows/dietrich.yml"))["jobs"].values():
        assert job["steps"][-2]["working-directory"] == "my app"
    jobs = yaml.safe_load(project.read(".gitlab-ci.yml"))
    assert jobs["dietrich-test"]["before_script"][-1] == "cd './my app'"
    assert jobs["dietrich"]["script"][0].startswith("cd './my app'\n")


@pytest.mark.parametrize(
    ("forge", "host", "version"),
    [
        ("github", "github.com", "v4"),
        ("github", "work", "v4"),
        ("github", "github.example.invalid", "v3-node20"),
        ("gitea", "gitea.example.invalid", "v3-node20"),
    ],
)
def test_the_job_with_the_token_runs_none_of_the_projects_code(repository, needs, forge, host, version):
    project = repository(JEST)
    project.git("remote", "add", "origin", f"git@{host}:shop/till.git")
    files = project.dietrich("init", "--ci", forge, "--json").json["files"]
    jobs = yaml.safe_load(project.read(files[0]))["jobs"]
    assert jobs["test"]["permissions"] == {"contents": "read"}
    assert not re.search(r"secrets\.|github\.token", json.dumps(jobs["test"]))
    steps = [step.get("name") or step["uses"] for step in jobs["judge"]["steps"]]
    assert steps[:4] == ["actions/checkout@v4", f"actions/download-artifact@{version}", "Install Dietrich", "Judge"]
    assert " ci --from " in jobs["judge"]["steps"][3]["run"]
    assert set(re.findall(r"-artifact@(\S+)", "".join(map(project.read, files)))) == {version}
    assert project.call(needs("actionlint"), "-ignore", "artifact@v3", *files).code == 0


def test_a_gitlab_job_stops_at_once_on_a_variable_that_it_must_not_have(repository):
    project = repository(PYTEST)
    project.dietrich("init", "--ci", "gitlab")
    test = yaml.safe_load(project.read(".gitlab-ci.yml"))["dietrich-test"]["before_script"][0]
    order = yaml.safe_load(project.read(".gitlab/ci/dietrich-orders.yml"))["dietrich-order"]["before_script"][0]
    assert project.call("env", "DIETRICH_ISSUE=7", "sh", "-ec", test + order).code == 0
    for name, script in [("DIETRICH_FORGE_TOKEN", test), ("CODEX_API_KEY", test), ("DIETRICH_ISSUE", order)]:
        done = project.call("env", f"{name}=#7", "sh", "-ec", script)
        assert done.code != 0
        assert name in done.out


@pytest.mark.fast
def test_the_gitlab_job_follows_the_test_job_and_stays_in_the_branch_pipeline(repository):
    project = repository(PYTEST | {".gitlab-ci.yml": PIPELINE, "ci/shared.yml": SHARED})
    project.dietrich("init", "--ci")
    written = yaml.safe_load(project.read(".gitlab/ci/dietrich.yml"))
    job = written["dietrich-test"]
    assert "workflow" not in written
    assert "merge_request" not in str(job["rules"])
    assert job["stage"] == "verify"
    assert job["image"] == "python:$VERSION"
    assert job["variables"] == {"TZ": "UTC", "VERSION": "3.10", "GIT_DEPTH": "0", "GIT_STRATEGY": "clone"}
    assert job["services"] == ["postgres:16"]
    assert job["tags"] == ["docker"]
    assert job["before_script"][3:] == ["pip install -r requirements.txt", "python manage.py migrate"]
    assert "environment" not in job
    assert written["dietrich"]["tags"] == ["docker"]
    assert written["dietrich"]["inherit"] == {"default": ["tags"], "variables": False}
    assert len(written["dietrich"]["before_script"]) == 1


IS_MR = "{if: '$CI_PIPELINE_SOURCE == \"merge_request_event\"'"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a: {script: x}", False),
        ("a: {only: [merge_requests]}", True),
        ("a: {except: [merge_requests]}", False),
        (f"a: {{rules: [{IS_MR}}}]}}", True),
        (f"a: {{rules: [{IS_MR}, when: never}}, {{when: always}}]}}", False),
        ("a: {rules: [{if: $CI_COMMIT_TAG}]}", False),
        ("a: {rules: [{if: $CI_COMMIT_TAG, when: never}, {when: on_success}]}", True),
        ("a: {rules: [{changes: [src/*]}]}", True),
        (f"workflow: {{rules: [{IS_MR}}}]}}\na: {{script: x}}", True),
        ("workflow: {rules: [{if: $CI_MERGE_REQUEST_IID}]}\na: {script: x}", True),
        (f"workflow: {{rules: [{IS_MR}}}]}}\na: {{only: [branches]}}", False),
        ("workflow: {rules: [{if: $CI_COMMIT_BRANCH}]}\na: {only: [merge_requests]}", False),
        ("a: {extends: a}", False),
        ("a: {extends: !reference [[b], [c]]}", False),
        ("a: {script: x}\nb: {rules: [{changes: [docs/*]}]}", False),
        ("a: {only: [branches]}\nb: {only: {refs: [merge_requests], changes: [docs/*]}}", False),
        ("a: {script: x}\nb: {rules: [{if: $CI_MERGE_REQUEST_TARGET_BRANCH_NAME == 'live'}]}", False),
        ("a: {script: pytest, rules: [{if: $CI_COMMIT_BRANCH}]}\nb: {rules: [{changes: [docs/*]}]}", False),
        ("a: {script: x}\nb: {only: [merge_requests]}", True),
        ("workflow: {rules: [{when: always}]}\na: {except: [merge_requests]}", False),
    ],
)
def test_which_projects_have_merge_request_pipelines(text, expected):
    assert Pipeline(load(text), [], []).has_merge_request_pipelines == expected


@pytest.mark.fast
@pytest.mark.parametrize(
    "old",
    [
        "# Ours\na:\n  script: x",
        "\ufeffa:\r\n  script: x\r\n",
        "include:\n  # Shared\n  - local: b.yml\na: {script: x}\n",
        "include:\n- b.yml\n",
        "include: b.yml  # Shared\na: {script: x}\n",
        "include: [b.yml]\n",
        "include:\n  # - b.yml\na: {script: x}\n",
        "",
    ],
)
def test_the_job_is_included_and_the_rest_of_the_file_stays(repository, old):
    project = repository({".gitlab-ci.yml": old})
    assert "Added" in project.dietrich("init", "--ci").out
    new = (project.path / ".gitlab-ci.yml").read_bytes().decode()
    assert ".gitlab/ci/dietrich.yml" in str(yaml.safe_load(new)["include"][0])
    assert new.count("include:") == 1
    characters = iter(new)
    assert all(character in characters for character in old), "something was removed"


@pytest.mark.parametrize("old", ["a: [", "a: &a {b: *a}", "include:\n  local: b.yml\n"])
def test_where_no_include_can_be_added_the_user_is_told(repository, old):
    project = repository({".gitlab-ci.yml": old})
    assert "Until then the job does not run" in project.dietrich("init", "--ci").out
    assert project.read(".gitlab-ci.yml") == old


METADATA = "Name: dietrich\nVersion: 9\n"


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://me:hunter2@git.example.invalid:8443/a/dietrich.git", "git+https://git.example.invalid:8443/a/dietrich.git@abc"),
        ("ssh://git@git.example.invalid:22/a/dietrich", "git+https://git.example.invalid/a/dietrich@abc"),
        ("file:///home/me/dietrich", ""),
        ("https://git.example.invalid/$(id)", ""),
    ],
)  # fmt: skip
def test_the_job_gets_dietrich_from_where_this_one_came(tmp_path, monkeypatch, url, expected):
    record = tmp_path / "dietrich-9.dist-info/direct_url.json"
    record.parent.mkdir()
    record.with_name("METADATA").write_text(METADATA)
    record.write_text(json.dumps({"url": url, "vcs_info": {"vcs": "git", "commit_id": "abc"}}))
    monkeypatch.syspath_prepend(tmp_path)
    assert installs.source_of_dietrich() == expected


def test_that_source_is_only_the_default(repository, needs):
    project = repository(PYTEST)
    record = {"url": "https://me:hunter2@git.example.invalid/dietrich", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    project.write({"../site/dietrich-9.dist-info/direct_url.json": json.dumps(record)})
    project.write({"../site/dietrich-9.dist-info/METADATA": METADATA})
    project.env["PYTHONPATH"] = str(project.root / "site")
    for forge in ("github", "gitlab"):
        assert "hunter2" not in project.must(sys.executable, "-m", "dietrich", "init", "--ci", forge)
    url = "git+https://git.example.invalid/dietrich@abc"
    assert f"vars.DIETRICH_SOURCE || '{url}'" in project.read(".github/workflows/dietrich.yml")
    assert f"DIETRICH_SOURCE=${{DIETRICH_SOURCE:-{url}}}" in project.read(".gitlab-ci.yml")
    assert project.call(needs("actionlint")).code == 0


def test_without_a_source_the_install_stops_and_says_what_to_set(repository):
    done = repository({}).call("sh", "-e", ROOT / "dietrich/setup/workflows/parts/install.sh")
    assert done.code != 0
    assert "DIETRICH_SOURCE: Set this CI variable" in done.err


@pytest.mark.fast
@pytest.mark.parametrize(
    ("agent", "package", "key"),
    [("claude", "@anthropic-ai/claude-code", "ANTHROPIC_API_KEY"), ("codex", "@openai/codex", "CODEX_API_KEY")],
)
def test_the_job_for_orders_installs_the_chosen_agent(repository, agent, package, key):
    project = repository(JEST | {".dietrich.toml": f"agent = '{agent}'\n"})
    assert project.dietrich("init", "--ci", "github").code == GREEN
    workflow = project.read(".github/workflows/dietrich-orders.yml")
    assert f" --allow-scripts={package} {package}\n" in workflow
    assert ("USE_BUILTIN_RIPGREP=0" in workflow) == (agent == "claude")
    assert "apparmor_restrict_unprivileged_userns=0" in workflow
    assert f"secrets.{key}" in workflow


@pytest.mark.parametrize(
    ("settings", "need"),
    [
        ("agent-command = './agent.sh'", "must be able to run your agent's command"),
        ("agent = 'mine'\nagents.mine.command = './agent.sh'", "must be able to run your agent's command"),
        ("agent = 'aider'", "add a step that installs aider"),
        ("agent = 'careful'\nagents.careful.adapter = 'codex'", "set the secret CODEX_API_KEY"),
    ],
)
def test_init_says_what_is_left_to_do_for_the_chosen_agent(repository, settings, need):
    project = repository(JEST | {".dietrich.toml": settings})
    said = project.dietrich("init", "--ci", "github").out
    assert said.startswith("Wrote .github/workflows/dietrich.yml.\nWrote .github/workflows/dietrich-forks.yml.\n")
    assert need in said
    assert "lets GitHub Actions create pull requests" in said
    marker = "# Install your agent here"
    assert (marker in said) == (marker in project.read(".github/workflows/dietrich-orders.yml"))


@pytest.mark.parametrize("forge", ["github", "gitea"])
def test_the_job_that_follows_hears_of_each_check_and_runs_only_the_default_branch_unconfined(repository, needs, forge):
    folder = f".{forge}/workflows"
    project = repository(PYTEST | {f"{folder}/lint.yml": "name: Lint\non: pull_request\njobs: {}\n"})
    project.must("dietrich", "init", "--ci", forge)
    workflow = yaml.safe_load(project.read(f"{folder}/dietrich-follow.yml"))
    assert workflow[True]["workflow_run"]["workflows"] == ["dietrich", "Lint"]  # YAML reads `on` as true.
    for job in workflow["jobs"].values():
        assert "dietrich-follow" in job["name"]
        assert job["steps"][0]["with"]["ref"] == "${{ github.event.repository.default_branch }}"
    assert workflow["jobs"]["work"]["steps"][-1]["env"]["DIETRICH_SANDBOX_KIND"] == "bubblewrap"
    project.must(needs("actionlint"), f"{folder}/dietrich-follow.yml")
