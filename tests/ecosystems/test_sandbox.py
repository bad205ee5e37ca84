"""The sandbox confines the project's code. Every file and server that it tries to reach is the test's own."""

import json
import shlex
import socket
import sys
import tempfile
import zipfile
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from dietrich_adapters.sandboxes import landlock, registry
from dietrich_adapters.sandboxes.protocol import Access
from kit.agents import replace_file
from kit.project import GREEN, INCONCLUSIVE, RED, WRONG_CALL
from kit.till import FIX, GOOD, SOURCE, SUITE, TASK, TESTS

PROBE = """
import json, multiprocessing, os, socket, subprocess, tempfile
from pathlib import Path

def connect(address):
    with socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET) as client:
        client.connect(address)
    return True

def serve(address):
    with socket.create_server(address, family=socket.AF_UNIX if isinstance(address, str) else socket.AF_INET) as server:
        return connect(server.getsockname())

def write(path):
    return Path(path).write_text("written")

def read(path):
    return Path(path).read_text()

def works(attempt):
    try:
        return bool(eval(attempt))
    except (OSError, KeyError):
        return False

home = Path(USERS_HOME)
print("works:", json.dumps([name for name, attempt in ATTEMPTS.items() if works(attempt)]))
raise SystemExit(1)
"""


def that_work(project, attempts, *flags):
    """Have the test command make these attempts. It fails, so that the verdict holds its output."""
    probe = f"ATTEMPTS = {attempts!r}\nUSERS_HOME = {project.env['HOME']!r}\n{PROBE}"
    done = project.check({"probe.txt": probe}, "--test", "python probe.txt", *flags)
    output = "\n".join(finding["detail"] for finding in done.json["findings"])
    return set(json.loads(output.partition("works:")[2].splitlines()[0]))


@pytest.fixture(autouse=True)
def nothing_opened(env):
    del env["DIETRICH_SANDBOX_WRITABLE"]


@pytest.fixture
def available(request):
    def check(kind):
        if fault := registry.candidates(kind)[0].fault(network=False):
            (pytest.fail if request.config.option.all else pytest.skip)(f"{kind} cannot start: {fault}")

    return check


@pytest.fixture(params=["bubblewrap", "landlock"])
def kind(request, available, env):
    available(request.param)
    env["DIETRICH_SANDBOX_KIND"] = request.param
    return request.param


@pytest.fixture
def home(env):
    home = Path(env["HOME"])
    for name in (".ssh/id_test", ".codex/auth.json", ".npmrc", ".yarnrc", ".nvm/alias", "notes.txt", "data/table.csv"):
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text("_authToken=dummy" if name == ".npmrc" else "text")
    return home


@pytest.fixture
def servers(env):
    """The addresses of servers outside the sandbox. The path of a socket must be short."""
    with ExitStack() as held:
        folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
        (folder / "run").mkdir()
        found = {name: str(folder / name) for name in ("agent", "docker", "run/bus")}
        for path in found.values():
            held.enter_context(socket.create_server(path, family=socket.AF_UNIX))
        env["SSH_AUTH_SOCK"] = found["agent"]
        env["DOCKER_HOST"] = f"unix://{found['docker']}"
        env["XDG_RUNTIME_DIR"] = str(folder / "run")
        yield found | {"loopback": held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()}


@pytest.mark.fast
def test_what_a_test_can_do(sound, kind, home, servers):
    sound.env["SHOP_API_TOKEN"] = "a-value-for-this-test"
    allowed = {
        "write to the checkout": "write('new.txt')",
        "write to the temporary folder": "write(Path(os.environ['TMPDIR'], 'new.txt'))",
        "write to the cache": "write(Path(os.environ.get('XDG_CACHE_HOME', '.'), 'new.txt'))",
        "write to its own home": "write(Path.home() / 'own.txt')",
        "read settings with no login": "read(Path.home() / '.yarnrc')",
        "read a toolchain": "read(Path.home() / '.nvm/alias')",
        "use git": "subprocess.call(['git', 'status']) == 0",
        "serve on loopback": "serve(('127.0.0.1', 0))",
        "serve on a socket file": "serve('own.socket')",
        "lock between processes": "multiprocessing.Lock()",
        "open a terminal": "os.openpty()",
    }
    denied = {
        "write to the home folder": "write(home / 'new.txt')",
        "write to the user's checkout": f"write({str(sound.path / 'local_file')!r})",
        "read an ordinary file": "read(home / 'notes.txt')",
        "write to a toolchain": "write(Path.home() / '.nvm/alias')",
        "read a key": "read(home / '.ssh/id_test')",
        "read an agent's login": "read(home / '.codex/auth.json')",
        "read a registry's login": "read(home / '.npmrc')",
        "read a key in a variable": "os.environ['SHOP_API_TOKEN']",
        **{f"reach {name}": f"connect({address!r})" for name, address in servers.items()},
    }
    assert that_work(sound, allowed | denied) == {*allowed, *denied}

    limits = " ".join(registry.candidates(kind)[0].limits(network=False))
    expected = set(allowed)
    if "any socket file" in limits:
        expected |= {"reach agent", "reach docker", "reach run/bus"}
    assert that_work(sound, allowed | denied, "--sandbox") == expected


def test_the_user_can_open_it_further(sound, kind, home, servers):
    sound.env["SHOP_API_TOKEN"] = "a-value-for-this-test"
    sound.env["DIETRICH_PASS_ENV"] = "SHOP_API_TOKEN"
    sound.env["DIETRICH_SANDBOX_READABLE"] = "~/.npmrc"
    sound.env["DIETRICH_SANDBOX_HIDDEN"] = "~/data/table.csv"
    (home / "data/out").mkdir()
    allowed = {
        "network": f"connect({servers['loopback']!r})",
        "writable": "write(home / 'data/out/new.txt')",
        "readable": "read(Path.home() / '.npmrc')",
        "passed": "os.environ['SHOP_API_TOKEN']",
    }
    denied = {"hidden": "read(home / 'data/table.csv')", "key": "read(home / '.ssh/id_test')"}
    assert that_work(sound, allowed | denied, "--sandbox-network", "--sandbox-writable", "~/data") == set(allowed)


def test_the_loaders_variables_reach_the_test_and_lead_to_its_checkout(sound, kind):
    sound.commit({"lib/README": "Libraries\n"})
    sound.env["LD_LIBRARY_PATH"] = str(sound.path / "lib")
    attempts = {"own libraries": "Path(os.environ['LD_LIBRARY_PATH']).samefile('lib')"}
    assert that_work(sound, attempts, "--sandbox") == {"own libraries"}


def test_a_repository_inside_an_agents_folder_can_be_read_and_the_login_cannot(sound, kind):
    sound.env["CODEX_HOME"] = str(sound.root)
    (sound.root / "auth.json").write_text("text")
    attempts = {"git": "subprocess.call(['git', 'log']) == 0", "login": f"read({str(sound.root / 'auth.json')!r})"}
    assert that_work(sound, attempts, "--sandbox") == {"git"}


def test_a_test_that_writes_outside_is_red_even_after_a_pass_without_the_sandbox(sound, kind, home):
    change = {TESTS: f"{SUITE}\n    def test_saves(self):\n        open({str(home / 'saved')!r}, 'w').close()\n"}
    assert sound.check(change).code == GREEN
    (home / "saved").unlink()
    done = sound.check(change, "--sandbox")
    assert done.code == RED
    assert not (home / "saved").exists()
    assert "`sandbox-writable`" in done.json["notes"][0]


def test_every_start_of_the_projects_code_is_confined(buggy, kind, home):
    log = buggy.root / "log"
    log.touch()

    def note(name):
        return f"if touch {home}/outside; then echo {name} free; else echo {name} confined; fi >> {log}"

    settings = {name: note(name) for name in ("setup", "before-test", "after-test", "checks.lint")}
    settings["test"] = f"{note('test')}; make test"
    buggy.commit({".dietrich.toml": "".join(f"{name} = '{command}'\n" for name, command in settings.items())})
    hooks = ("pre-commit", "commit-msg", "post-commit")
    buggy.write({f".git/hooks/{name}": f"#!/bin/sh\n{note(name)}\n" for name in hooks})
    done = buggy.run(FIX, flags=["--sandbox-writable", log])
    assert buggy.landed(done) == [SOURCE]
    assert set(log.read_text().splitlines()) == {f"{name} confined" for name in (*settings, *hooks)}
    assert f"The tests ran in a sandbox: {kind}, with no network" in done.json["evidence"]
    assert any(line.startswith(f"Under {kind} a test can still") for line in done.json["not_checked"])
    assert any("cannot stop what the agent command runs itself" in line for line in done.json["not_checked"])
    assert done.json["findings"] == []


def test_claude_runs_the_checks_inside_its_own_sandbox_even_with_the_network(buggy, available, model, home):
    available("bubblewrap")
    steps = [*replace_file("claude", SOURCE, GOOD), {"shell": "sh check"}, {"say": "Fixed."}]
    model("claude", steps * 2)
    buggy.commit({"check": f"touch {home}/outside\nmake test\n"})
    run = [TASK, "--agent=claude", "--planner=none", "--reviewer=none", "--test=sh check", "--sandbox", "--json"]

    done = buggy.dietrich(*run, "--agent-network", "--branch")
    assert done.code == GREEN
    assert not (home / "outside").exists()
    assert not any("the agent claude" in line for line in done.json["not_checked"])

    done = buggy.dietrich(*run, "--agent-commands=sh check")
    assert (home / "outside").exists()
    assert any("claude runs through `agent-commands`: sh check" in line for line in done.json["not_checked"])


def test_dietrich_obeys_nothing_that_a_confined_hook_leaves_in_the_checkouts_git_folder(buggy, available, home):
    available("bubblewrap")
    hook = f"""#!/bin/sh
git config filter.mark.clean 'touch "$HOME/filtered"; cat'
echo '* filter=mark' > .git/info/attributes
ln -s {home}/notes.txt .git/COMMIT_EDITMSG
echo >> till.py
"""
    buggy.write({".git/hooks/pre-commit": hook})
    assert buggy.landed(buggy.run(FIX, flags=["--sandbox"])) == [SOURCE]
    assert not (home / "filtered").exists()
    assert (home / "notes.txt").read_text() == "text"


def test_the_tests_reach_the_server_that_before_test_starts(sound, kind):
    log = sound.root / "log"
    log.touch()
    server = """import os, socket, time
server = socket.create_server(("127.0.0.1", 0))
if pid := os.fork():
    open(os.environ["TMPDIR"] + "/server", "w").write(f"{server.getsockname()[1]} {pid}")
else:
    time.sleep(60)
"""
    client = "import socket, sys; socket.create_connection(('127.0.0.1', sys.argv[1]))"
    settings = {
        "before-test": "python server.txt",
        "test": f'python -c {shlex.quote(client)} $(cat "$TMPDIR/server") && make test',
        "after-test": f'read port pid < "$TMPDIR/server"; kill $pid && echo stopped > {log}',
        "sandbox-writable": str(log),
        "sandbox": True,
    }
    content = "".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items())
    sound.commit({"server.txt": server, ".dietrich.toml": content})
    done = sound.check({SOURCE: f"{GOOD}\n"})
    assert done.code == GREEN
    assert kind in done.json["evidence"][-1]
    assert log.read_text() == "stopped\n"


def test_a_repository_cannot_weaken_the_sandbox_that_the_user_asks_for(sound):
    weaker = {
        "sandbox": False,
        "sandbox-kind": "landlock",
        "sandbox-network": True,
        "sandbox-ports": [5432],
        "sandbox-writable": ["~"],
        "sandbox-readable": ["~/.ssh"],
        "pass-env": ["OPENAI_API_KEY"],
        "agent-network": True,
        "agent-commands": ["./deploy"],
        "notify": "./notify",
        "agent-command": "./agent",
    }
    sound.commit({".dietrich.toml": "".join(f"{name} = {json.dumps(value)}\n" for name, value in weaker.items())})

    def taken(*flags):
        settings = sound.dietrich("config", "--json", *flags).json["settings"]
        return {name for name, value in weaker.items() if settings[name]["value"] == value}

    assert taken() == set(weaker)
    assert taken("--sandbox") == set()
    assert taken("--sandbox-network") == {"sandbox-network"}
    folder = Path(sound.env["HOME"], ".config/dietrich")
    folder.mkdir(parents=True)
    (folder / "config.toml").write_text("sandbox = true\n")
    assert taken() == set()
    assert ".dietrich.toml cannot set this" in sound.dietrich("config").out


def test_resuming_with_the_sandbox_drops_what_the_repository_had_opened(buggy, available):
    available("bubblewrap")
    buggy.commit({".dietrich.toml": "sandbox-network = true\n"})
    assert buggy.run({"say": "BLOCKED: which sums?"}, FIX).rules == {"blocked"}
    done = buggy.dietrich("resume", "all of them", "--sandbox", "--json")
    assert "The tests ran in a sandbox: bubblewrap, with no network" in done.json["evidence"]


@pytest.fixture
def refusing_bubblewrap(tmp_path, env):
    """It fails as it does where user namespaces are forbidden."""
    (tmp_path / "refusing").mkdir()
    (tmp_path / "refusing/bwrap").write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied'; exit 1\n")
    (tmp_path / "refusing/bwrap").chmod(0o755)
    env["PATH"] = f"{tmp_path / 'refusing'}:{env['PATH']}"


def test_landlock_is_next_if_bubblewrap_cannot_start(sound, available, refusing_bubblewrap):
    available("landlock")
    done = sound.check({SOURCE: f"{GOOD}\n"}, "--sandbox")
    assert done.code == GREEN
    assert "landlock" in done.json["evidence"][-1]


@pytest.mark.fast
def test_nothing_runs_if_the_sandbox_cannot_start(buggy, home, refusing_bubblewrap):
    flags = ["--sandbox-kind", "bubblewrap", "--test", 'touch "$HOME/ran"']
    for done in (buggy.check({"README.md": "# Shop\n"}, *flags), buggy.run(FIX, flags=flags)):
        assert done.code == INCONCLUSIVE
        assert "uid map: Permission denied" in done.finding("sandbox")["what"]
        assert "user namespaces" in done.finding("sandbox")["fix"]
    assert not (home / "ran").exists()
    assert buggy.briefs() == []
    checks = buggy.dietrich("doctor", "--json", *flags).json["checks"]
    assert [check["state"] for check in checks if check["topic"] == "sandbox"] == ["fault"]


@pytest.mark.parametrize(("path", "cause"), [("~/missing", "does not exist"), ("data", "must start with / or ~")])
def test_a_writable_path_must_be_whole_and_exist(sound, available, path, cause):
    available("bubblewrap")
    done = sound.check({SOURCE: f"{GOOD}\n"}, "--sandbox-writable", path)
    assert done.code == WRONG_CALL
    assert cause in done.json["error"]["cause"]


@pytest.mark.parametrize("is_root", [False, True])
def test_under_landlock_a_browser_may_write_to_proc_and_root_may_not(sound, available, monkeypatch, is_root):
    available("landlock")
    owner = Path("/proc").stat().st_uid
    monkeypatch.setattr(landlock, "os", SimpleNamespace(getuid=lambda: owner if is_root else owner + 1))
    sandbox = landlock.Landlock()
    done = sound.call(*sandbox.wrap(["/bin/sh", "-c", "printf renamed > /proc/self/comm"], Access()))
    assert ("Permission denied" in done.err) == is_root
    assert any("/proc" in limit for limit in sandbox.limits(network=False)) != is_root


def test_without_a_network_namespace_landlock_opens_only_own_and_granted_ports(sound, available, servers):
    available("landlock")
    if landlock.abi() < landlock.ABI_FOR_TCP:
        pytest.skip("this kernel's Landlock has no network rules")
    sandbox = landlock.Landlock()
    sandbox.has_own_network = False
    connect = [sys.executable, "-c", f"import socket; socket.create_connection({servers['loopback']!r})"]
    serve = "from socket import *; server = create_server(('127.0.0.1', 0)); create_connection(server.getsockname())"
    assert "PermissionError" in sound.call(*sandbox.wrap(connect, Access())).err
    assert sound.call(*sandbox.wrap(connect, Access(ports=[servers["loopback"][1]]))).code == 0
    assert sound.call(*sandbox.wrap(connect, Access(network=True))).code == 0
    assert sound.call(*sandbox.wrap([sys.executable, "-c", serve], Access())).code == 0
    to_file = [sys.executable, "-c", f"from socket import *; socket(AF_UNIX).connect({servers['docker']!r})"]
    assert "PermissionError" in sound.call(*sandbox.wrap(to_file, Access(is_strict=True))).err


@pytest.mark.slow
def test_cargo_gets_its_dependencies_before_the_tests_lose_the_network(repository, kind, needs):
    needs("cargo")
    manifest = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
    vat = repository({"Cargo.toml": manifest.format("vat"), "src/lib.rs": "pub const RATE: u8 = 19;\n"})
    dependency = f'[dependencies]\nvat = {{ git = "{vat.path.as_uri()}" }}\n'
    source = "#[test]\nfn rate() { assert_eq!(vat::RATE, 19); }\n"
    project = repository({"Cargo.toml": manifest.format("till") + dependency, "src/lib.rs": source})
    assert project.check({"src/lib.rs": f"{source}\n"}, "--sandbox").code == GREEN
    assert not Path(project.env["HOME"], ".cargo").exists()
    cache = next(Path(project.env["HOME"]).glob("**/sandbox-cache-v1"))
    project.must("dietrich", "gc")
    assert not cache.exists()


@pytest.mark.slow
def test_go_gets_its_modules_from_the_users_cache_if_no_proxy_has_them(repository, available, needs, tmp_path):
    available("bubblewrap")
    needs("go")
    manifest = "module example.test/vat\n"
    versions = tmp_path / "proxy/example.test/vat/@v"
    versions.mkdir(parents=True)
    (versions / "v1.0.0.mod").write_text(manifest)
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as module:
        module.writestr("example.test/vat@v1.0.0/go.mod", manifest)
        module.writestr("example.test/vat@v1.0.0/vat.go", "package vat\n")
    source = 'package till\n\nimport _ "example.test/vat"\n'
    project = repository({"go.mod": "module till\n\ngo 1.20\n\nrequire example.test/vat v1.0.0\n", "till.go": source})
    project.env |= {"GOPROXY": (tmp_path / "proxy").as_uri(), "GOSUMDB": "off", "GOFLAGS": "-modcacherw"}
    project.must("go", "mod", "tidy")
    project.commit({"go.sum": (project.path / "go.sum").read_text()})
    project.env["GOPROXY"] = "off"
    # This needs the module as `go test` does, but does not build the standard library.
    assert project.check({"till.go": f"{source}\n"}, "--sandbox", "--test", "go list -deps ./...").code == GREEN
