"""The forge client behind a proxy. The proxy and the forge both listen on loopback."""

import os
import select
import socket
import socketserver
from urllib.parse import urlsplit

import pytest

from dietrich_adapters.forges.github import Github
from dietrich_adapters.forges.protocol import ForgeError
from kit import forge_servers


class Relay(socketserver.BaseRequestHandler):
    """Speaks SOCKS 5 and HTTP, and connects only to a port on loopback."""

    def handle(self):
        client = self.request
        first = client.recv(1 << 16)
        if self.server.is_broken:
            client.sendall(b"no proxy")
            return
        is_socks = first[0] == 5
        self.server.spoken.append("socks" if is_socks else "http")
        if is_socks:
            client.sendall(b"\5\0")
            port = int.from_bytes(client.recv(300)[-2:])
            client.sendall(b"\5\0\0\1" + bytes(6))
        else:
            port = urlsplit(first.split()[1]).port
        with socket.create_connection(("127.0.0.1", port)) as forge:
            forge.sendall(b"" if is_socks else first)
            while data := (source := select.select([client, forge], [], [])[0][0]).recv(1 << 16):
                (forge if source is client else client).sendall(data)


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    is_broken = False

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Relay)
        self.server_port = self.server_address[1]
        self.spoken = []


@pytest.fixture(autouse=True)
def no_inherited_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def proxy(serve):
    server = Proxy()
    server.address = serve(server).removeprefix("http://")
    return server


@pytest.fixture
def read_pull(buggy, serve, proxy, monkeypatch):
    buggy.git("branch", "change")
    url = serve(forge_servers.Github(buggy))

    def read(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value.format(proxy.address))
        return Github(url, "shop/till", forge_servers.TOKEN).pull(1)

    return read


@pytest.mark.fast
@pytest.mark.parametrize(
    ("variables", "spoken"),
    [
        ({"ALL_PROXY": "socks5://{}"}, ["socks"]),
        ({"all_proxy": "socks5h://{}"}, ["socks"]),
        ({"HTTP_PROXY": "{}", "ALL_PROXY": "socks4://{}"}, ["http"]),
        ({"HTTP_PROXY": "http://{}", "NO_PROXY": "fd00::/8,[::1],::1/128"}, ["http"]),
        ({"HTTP_PROXY": "http://{}", "NO_PROXY": "fd00::/8, 127.0.0.1"}, []),
        ({"HTTPS_PROXY": "nonsense://:x"}, []),
    ],
)
def test_the_forge_is_reached(buggy, read_pull, proxy, variables, spoken):
    assert read_pull(variables).head == buggy.head
    assert proxy.spoken == spoken


@pytest.mark.parametrize("value", ["socks4://me:hunter2@{}", "http://me:hunter2@127.0.0.1:port"])
def test_a_proxy_that_cannot_be_used_is_named_without_its_password(read_pull, value):
    with pytest.raises(ForgeError, match=r"ALL_PROXY names no proxy .* socks5://HOST:PORT") as refusal:
        read_pull({"ALL_PROXY": value})
    assert "hunter2" not in str(refusal.value)


def test_a_proxy_that_answers_nonsense_is_no_crash(read_pull, proxy, monkeypatch):
    monkeypatch.setattr("dietrich_adapters.forges.http.MAX_ATTEMPTS", 1)
    proxy.is_broken = True
    with pytest.raises(ForgeError, match="no answer ProtocolError"):
        read_pull({"ALL_PROXY": "socks5://{}"})
