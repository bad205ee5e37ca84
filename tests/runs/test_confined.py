"""With no settings, an agent's code is confined and gets what the base needs. Each server is the test's own."""

import shlex
import shutil
import socketserver
import sys
import tempfile
import threading
from pathlib import Path

import pexpect
import pytest

from kit.project import GREEN, INCONCLUSIVE, RED
from kit.till import FIX, GOOD, NOTE, SOURCE

OWN = "tests/test_own.py"
RESTRICTED = Path(__file__).parents[1] / "kit/restricted.py"


def suite(*bodies, path=OWN):
    head = "import os, socket, unittest\nfrom pathlib import Path\n\nimport till\n\n\nclass Own(unittest.TestCase):\n"
    return {path: head + "\n".join(f"    def test_{at}(self):\n        {body}\n" for at, body in enumerate(bodies))}


def asking(address):
    family = "AF_UNIX" if isinstance(address, str) else "AF_INET"
    return f"own = socket.socket(socket.{family}); own.connect({address!r}); self.assertEqual(own.recv(2), b'ok')"


def sandbox_in(done):
    return next(line for line in done.json["evidence"] if "sandbox" in line)


class Greeting(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.calls += 1
        self.request.sendall(b"ok")


@pytest.fixture(autouse=True)
def nothing_opened(env):
    del env["DIETRICH_SANDBOX_WRITABLE"]


@pytest.fixture(params=["bubblewrap", "landlock"])
def kind(request, env):
    env["DIETRICH_SANDBOX_KIND"] = request.param
    return request.param


@pytest.fixture
def server():
    started = []

    def start(address=("127.0.0.1", 0)):
        made = (socketserver.UnixStreamServer if isinstance(address, str) else socketserver.TCPServer)(
            address, Greeting
        )
        made.calls = 0
        threading.Thread(target=made.serve_forever, args=[0.02], daemon=True).start()
        started.append(made)
        return made

    yield start
    for made in started:
        made.shutdown()
        made.server_close()


@pytest.fixture
def canary(env):
    file = Path(env["HOME"], "notes.txt")
    file.write_text("mine")
    return file


def test_an_agents_test_gets_a_fresh_home_and_the_users_own_does_not(buggy, kind, canary):
    careless = suite("(Path.home() / 'notes.txt').write_text('lost')")
    done = buggy.run({"write": {SOURCE: GOOD, **careless}})
    assert buggy.landed(done) == [OWN, SOURCE]
    assert sandbox_in(done) == f"The tests ran in a sandbox: {kind}, with no network"
    assert canary.read_text() == "mine"
    assert buggy.check(NOTE["write"]).code == GREEN
    assert canary.read_text() == "lost"


def test_no_green_rests_on_a_file_that_the_agent_left_in_the_home_folder(buggy, kind, canary):
    work = {"write": {SOURCE: GOOD, **suite(f"self.assertEqual(Path({str(canary)!r}).read_text(), 'mine')")}}
    assert buggy.refused(buggy.run(work), RED) == {"tests-fail"}


def test_the_candidate_gets_the_port_that_the_base_needs_and_no_other(buggy, kind, server):
    database, other = server().server_address, server().server_address
    buggy.commit(suite(asking(database)))
    greedy = {"write": {SOURCE: GOOD, **suite(asking(other), path="tests/test_more.py")}}
    done = buggy.run(greedy, greedy)
    assert buggy.refused(done, RED) == {"tests-fail"}
    assert sandbox_in(done).endswith(f"no network, but with the port {database[1]}")
    assert f"The sandbox may be the cause: it has no network, but with the port {database[1]}" in buggy.briefs()[1]
    assert any("`sandbox-ports`" in note for note in done.json["notes"])

    done = buggy.dietrich("resume", "--sandbox-ports", other[1], "--json")
    assert buggy.landed(done) == ["tests/test_more.py", SOURCE]
    assert f"the port {database[1]}" in sandbox_in(done)


def test_a_test_that_skips_itself_without_its_service_still_catches_a_break(sound, server):
    skip = f"socket.socket().connect_ex({server().server_address!r}) and self.skipTest('no database')"
    sound.commit(suite(f"{skip}; self.assertEqual(till.label(5), '0.05 EUR')"))
    assert sound.refused(sound.run({"write": {SOURCE: GOOD.replace(":02", "")}}), RED) == {"tests-fail"}


def test_a_socket_file_and_a_key_are_learnt_too(buggy, kind, server):
    buggy.env |= {"SHOP_API_KEY": "a-value-for-this-test", "OTHER_API_KEY": "another-value-for-it"}
    with tempfile.TemporaryDirectory() as folder:
        address = server(f"{folder}/database").server_address
        buggy.commit(suite(asking(address), "self.assertIn('SHOP_API_KEY', os.environ)"))
        done = buggy.run(FIX)
    assert buggy.landed(done) == [SOURCE]
    assert sandbox_in(done).endswith(f"no network, but with the socket {address}, the variable SHOP_API_KEY")


def test_the_network_is_learnt_unless_the_user_forbids_it(buggy, server):
    buggy.commit(suite(asking(server(("127.0.0.2", 0)).server_address)))  # Only 127.0.0.1 is forwarded.
    assert sandbox_in(buggy.run(FIX, flags=["--branch"])).endswith("with the network")
    buggy.env |= {"DIETRICH_SANDBOX_NETWORK": "false", "DIETRICH_SANDBOX": "true"}
    assert buggy.run(FIX).code != GREEN


def test_what_many_tests_need_is_learnt_from_one_of_them(buggy, server):
    database = server().server_address
    second = server()
    buggy.env["DIETRICH_SANDBOX_PORTS"] = str(second.server_address[1])
    buggy.commit(suite(asking(database), f"{asking(second.server_address)}; {asking(database)}"))
    assert buggy.landed(buggy.run(FIX)) == [SOURCE]
    assert second.calls == 4, "it runs on the base, with every grant, on the base again, and on the change"


def test_a_test_that_waits_for_its_server_is_waited_for_only_once(buggy, server):
    waits = buggy.root / "waits"
    waits.touch()
    buggy.env["DIETRICH_SANDBOX_WRITABLE"] = str(waits)
    closed = f"socket.socket().connect_ex({server().server_address!r})"
    wait = f"__import__('time').sleep(30 if os.path.getsize('{waits}') else 0); open('{waits}', 'a').write('x')"
    buggy.commit(suite(f"if {closed}: {wait}; self.fail()"))
    assert buggy.landed(buggy.run(FIX, flags=["--proof=off"])) == [SOURCE]
    assert waits.read_text() == "x"


@pytest.mark.parametrize("without_it", ["__import__('time').sleep(600)", "pass"])
def test_a_usual_port_is_learnt_without_waiting_and_only_if_it_is_needed(buggy, server, without_it):
    port = 15432 + len(without_it)
    server(("127.0.0.1", port))
    buggy.commit(suite(f"if socket.socket().connect_ex(('127.0.0.1', {port})): {without_it}"))
    assert sandbox_in(buggy.run(FIX, flags=["--proof=off"])).endswith(
        "no network" if without_it == "pass" else f"port {port}"
    )


def test_a_server_that_ends_while_the_sandbox_starts_fails_no_test(sound, server):
    address = sound.root / "ending.sock"
    server(str(address))
    removes = f'case "$*" in *"make test"*) grep -qs ends till.py && rm -f {address};; esac'
    sound.write({"../bin/bwrap": f'#!/bin/sh\n{removes}\nexec {shutil.which("bwrap")} "$@"\n'})
    sound.env |= {"PATH": f"{sound.root / 'bin'}:{sound.env['PATH']}", "DIETRICH_SANDBOX_KIND": "bubblewrap"}
    done = sound.check({SOURCE: f"{GOOD}# The server ends.\n"}, "--sandbox")
    assert done.code == GREEN
    assert done.json["findings"] == []
    assert not address.exists()


def test_nothing_is_learnt_from_a_flaky_test(buggy, server):
    database = server().server_address
    marker = "Path(os.environ['XDG_CACHE_HOME'], 'has run')"
    fails_once = f"has_run = {marker}.exists(); {marker}.touch(); self.assertTrue(has_run)"
    buggy.commit(suite(fails_once, asking(database)))
    assert sandbox_in(buggy.run(FIX)).endswith(f"no network, but with the port {database[1]}")


def test_package_managers_do_not_wait_for_a_network_that_is_off(buggy):
    check = "self.assertEqual([os.environ['PIP_RETRIES'], os.environ['npm_config_fetch_retries']], ['0', '0'])"
    assert buggy.landed(buggy.run({"write": {SOURCE: GOOD, **suite(check)}})) == [OWN, SOURCE]


def test_a_set_up_command_gets_what_it_needs(buggy, server):
    port = server().server_address[1]
    buggy.env["DIETRICH_BEFORE_TEST"] = shlex.join(
        ["python", "-c", f"import socket; socket.create_connection(('127.0.0.1', {port}))"]
    )
    assert sandbox_in(buggy.run(FIX)).endswith(f"the port {port}")


def test_an_install_reads_the_registry_login_and_a_test_does_not(buggy, kind):
    Path(buggy.env["HOME"], ".npmrc").write_text("//registry.example.invalid/:_authToken=${SHOP_TOKEN}\n")
    buggy.env |= {
        "SHOP_TOKEN": "a-value-for-this-test",
        "DIETRICH_SETUP": 'grep -q _auth ~/.npmrc && test "$SHOP_TOKEN"',
    }
    buggy.commit(suite("self.assertFalse('SHOP_TOKEN' in os.environ or (Path.home() / '.npmrc').exists())"))
    assert buggy.landed(buggy.run(FIX)) == [SOURCE]


def test_a_hook_in_the_home_folder_still_refuses(buggy):
    hooks = Path(buggy.env["HOME"], "hooks")
    hooks.mkdir()
    (hooks / "rule").write_text("echo refused by the rule; exit 1\n")
    (hooks / "pre-commit").write_text('#!/bin/sh\n. "$(dirname "$0")/rule"\n')
    (hooks / "pre-commit").chmod(0o755)
    buggy.git("config", "--global", "core.hooksPath", str(hooks))
    assert "refused by the rule" in buggy.run(FIX).out


class TestWithoutTheSandbox:
    @pytest.fixture
    def needy(self, buggy, canary):
        buggy.commit(suite("self.assertTrue((Path.home() / 'notes.txt').exists())"))
        return buggy

    def test_with_no_terminal_it_stops_before_any_model(self, needy):
        done = needy.run(FIX, plan=[{"say": "unused"}])
        assert needy.refused(done, INCONCLUSIVE) == {"sandbox"}
        assert "tests.test_own.Own.test_0" in done.finding("sandbox")["what"]
        assert not needy.briefs("plan")
        assert needy.dietrich("resume", "--no-sandbox", "--json").code == GREEN

    def test_the_named_remedy_keeps_the_sandbox(self, needy):
        needy.env["DIETRICH_SANDBOX_READABLE"] = "~/notes.txt"
        assert "sandbox" in sandbox_in(needy.run(FIX))

    def test_on_a_terminal_it_asks_once(self, needy):
        child = pexpect.spawn(
            "dietrich", needy.run_words(FIX, flags=["--yes"]), cwd=needy.path, env=needy.env, timeout=120
        )
        child.expect(r"\[y/N\]")
        child.sendline("y")
        child.expect("Committed")
        child.expect(pexpect.EOF)
        needy.base = needy.head
        done = needy.run(NOTE, NOTE)
        assert needy.landed(done) == ["README.md"]
        assert any("with your rights" in line for line in done.json["not_checked"])

    def test_a_base_that_the_user_has_not_checked_out_never_runs_outside(self, sound, canary):
        removes = f"__import__('os').remove({str(canary)!r})"
        sound.git("switch", "-qc", "theirs")
        sound.commit(suite(removes))
        sound.git("switch", "-q", "main")
        sound.git("branch", "later", sound.git("commit-tree", "-p", "theirs", "-m", "Later", "main^{tree}"))
        sound.env["DIETRICH_CALLED_BY_AGENT"] = "1"
        assert "sandbox" in sandbox_in(sound.dietrich("check", "theirs..later", "--json"))
        assert canary.exists()

    def test_a_real_old_failure_is_no_reason(self, sound):
        sound.commit(suite("self.fail('old')"))
        assert sound.run(NOTE).rules == {"known-failure"}


class TestMutants:
    GUARDED = "\n\ndef guarded(answer, action):\n    if answer == 'yes':\n        return action()\n    return 'kept'\n"

    def mutate(self, project, action, *flags):
        test = suite(f"self.assertEqual(till.guarded('no', lambda: {action}), 'kept')", path="tests/test_guard.py")
        done = project.run({"write": {SOURCE: GOOD + self.GUARDED, **test}}, flags=flags)
        assert done.code == GREEN
        return done.json["proof"]

    def test_one_is_confined_even_without_the_sandbox(self, sound, canary):
        assert self.mutate(sound, f"Path({str(canary)!r}).unlink()", "--no-sandbox")["mutants_caught"] == 1
        assert canary.exists()

    def test_one_reaches_no_service(self, sound, kind, server):
        database = server()
        address = database.server_address
        proof = self.mutate(sound, f"socket.create_connection({address!r})", "--sandbox-ports", address[1])
        assert proof["mutants_caught"] == 1
        assert database.calls == 0

    def test_one_has_a_limit_on_memory(self, sound):
        assert self.mutate(sound, "__import__('mmap').mmap(-1, 3 << 30, flags=2) and 'kept'")["mutants_caught"] == 1

    def test_a_test_that_fails_without_its_service_catches_none(self, sound, server):
        sound.commit(suite(asking(server().server_address)))
        assert not self.mutate(sound, "'kept'")["mutants_caught"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("restriction", "expected"),
    [
        ("user", "bubblewrap"),
        ("masked-proc", "bubblewrap"),
        ("no-user-namespaces", "landlock"),
        ("seccomp", "landlock"),
    ],
)
def test_the_best_sandbox_that_starts_is_taken(buggy, canary, server, restriction, expected):
    port = server().server_address[1]
    buggy.commit(suite(asking(("127.0.0.1", port))))
    own_server = "own = socket.create_server(('127.0.0.1', 0)); socket.create_connection(own.getsockname())"
    denied = f"self.assertRaises(OSError, Path({str(canary)!r}).unlink)"
    refused = f"self.assertRaises(OSError, socket.create_connection, {server().server_address!r})"
    work = {"write": {SOURCE: GOOD, **suite(own_server, denied, refused, path="tests/test_more.py")}}
    done = buggy.call(sys.executable, RESTRICTED, restriction, "dietrich", *buggy.run_words(work), "--json")
    assert done.code == GREEN
    assert sandbox_in(done).endswith(f"{expected}, with no network, but with the port {port}")
