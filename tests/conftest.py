import itertools
import json
import os
import shutil
import subprocess
import tempfile
import threading
from collections import Counter
from pathlib import Path

import pytest

from dietrich.git import Repo
from kit import agents, isolation, till, venvs
from kit.model_server import ModelServer
from kit.warm import Warm

pytest.register_assert_rewrite("kit.project")

from kit.project import Project  # noqa: E402

LEFT_OUT = "a slow test"


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run the slow tests too, and allow no missing tool")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: runs only with --all, and starts the installed command for each call")
    config.addinivalue_line("markers", "fast: runs without --all, unlike most end-to-end tests; each feature has a few")
    if "PYTEST_XDIST_WORKER" not in os.environ:
        isolation.leave_the_network()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """The tests often wait for a child, so one more worker than cores keeps all cores busy."""
    return os.cpu_count() + 1


def is_slow(item):
    return starts_cold(item) or (is_end_to_end(item) and not item.get_closest_marker("fast"))


def starts_cold(item):
    """Such a test starts the installed command. The others fork it from a process that has imported Dietrich."""
    return bool(item.get_closest_marker("slow") or "model" in item.fixturenames)


def is_end_to_end(item):
    """Such a test runs commands in a repository, which takes seconds. One with only `repo` calls functions."""
    fixtures = set(item.fixturenames)
    return bool(fixtures & {"buggy", "sound"}) or ("repository" in fixtures and "repo" not in fixtures)


def pytest_collection_modifyitems(config, items):
    """A skip is counted also where pytest-xdist runs the tests. A deselection is not."""
    for item in items:
        if not config.option.all and is_slow(item):
            item.add_marker(pytest.mark.skip(reason=LEFT_OUT))


@pytest.hookimpl(tryfirst=True)
def pytest_terminal_summary(terminalreporter):
    """Give one line for the slow tests, in place of one line each."""
    stats = terminalreporter.stats
    left_out = [report for report in stats.get("skipped", []) if LEFT_OUT in str(report.longrepr)]
    if left_out:
        stats["skipped"] = [report for report in stats["skipped"] if report not in left_out]
        stats.setdefault("deselected", []).extend(left_out)
        files = Counter(Path(report.fspath).name for report in left_out)
        listing = ", ".join(f"{name} ({number})" for name, number in sorted(files.items()))
        terminalreporter.write_line(f"Left out {len(left_out)} slow tests, which `make test ALL=1` runs: {listing}")


@pytest.fixture(scope="session")
def warm_server():
    server = Warm()
    yield server
    server.close()


@pytest.fixture(autouse=True)
def warm(request, warm_server):
    Project.warm = None if starts_cold(request.node) else warm_server


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    return isolation.programs_without_agents(tmp_path_factory.mktemp("programs"))


@pytest.fixture
def env(tmp_path, programs):
    return isolation.environment(tmp_path / "home", programs)


@pytest.fixture
def needs(request, env, tmp_path):
    """Put a program on the test's PATH. An agent comes only from .tools: no test runs the one that you use."""

    def find(name):
        if name == "go":  # Otherwise each test would compile Go's standard library.
            env["GOCACHE"] = str(isolation.TOOLS / "go-cache")
            Path(env["GOCACHE"]).mkdir(parents=True, exist_ok=True)
            env["DIETRICH_SANDBOX_WRITABLE"] = json.dumps([str(tmp_path), env["GOCACHE"]])
        folders = (f"{name}/bin", "conda/bin", "node_modules/.bin", f"{name}/node_modules/.bin", "act/bin")
        places = [isolation.TOOLS / folder / name for folder in folders]
        pinned = next(filter(Path.exists, places), None)
        if pinned and not (tmp_path / "bin" / name).exists():
            (tmp_path / "bin").mkdir(exist_ok=True)
            (tmp_path / "bin" / name).symlink_to(pinned)
            env["PATH"] = f"{tmp_path / 'bin'}:{env['PATH']}"
        if not (found := shutil.which(name, path=env["PATH"])):
            (pytest.fail if request.config.option.all else pytest.skip)(f"{name} is missing: run `make tools`")
        return found

    return find


@pytest.fixture
def repository(tmp_path, env):
    numbers = itertools.count()
    return lambda files, **options: Project(tmp_path / f"p{next(numbers)}", env, files, **options)


@pytest.fixture
def repo(repository):
    """An empty repository, for the tests that call Dietrich's own functions."""
    return Repo.open(repository({}).path)


@pytest.fixture(scope="session")
def small_venv(tmp_path_factory):
    return venvs.small(tmp_path_factory.mktemp("venv"))


@pytest.fixture
def small_python(request, env, small_venv):
    """Dietrich watches each file of the project's packages, and the environment of these tests has thousands."""
    if not starts_cold(request.node):
        env["PATH"] = f"{small_venv / 'bin'}:{env['PATH']}"


@pytest.fixture
def buggy(repository, small_python):
    """One test of two fails."""
    return repository(till.FILES)


@pytest.fixture
def sound(repository, small_python):
    return repository(till.FILES | {till.SOURCE: till.GOOD})


@pytest.fixture
def serve():
    servers = []

    def start(server):
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        servers.append(server)
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()


@pytest.fixture
def model(env, needs, serve):
    """Have a real agent CLI talk to a scripted model."""

    def start(cli, steps, env=env):
        needs(cli)
        if cli in ("gemini", "qwen", "copilot"):
            needs("node")  # 22
        server = ModelServer(steps, side_calls=cli in ("hermes", "qwen", "copilot", "opencode"))
        agents.connect(cli, env, serve(server))
        return server

    return start


@pytest.fixture
def unprivileged():
    """A folder and a command prefix for a server that refuses to run as root."""
    # In a user namespace it only seems to be another user, and can still reach a checkout in root's private folder.
    prefix = ["unshare", "--map-user=65534", "--map-group=65534"] if os.getuid() == 0 else []
    if prefix and subprocess.call([*prefix, "true"]):
        prefix = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder).chmod(0o777)
        yield Path(folder), prefix
