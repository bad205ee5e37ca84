"""A client for `dietrich mcp` that speaks the protocol itself, so that the SDK is not on both sides."""

import itertools
import json
import subprocess


class Client:
    def __init__(self, project, *flags):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.server = subprocess.Popen(["dietrich", "mcp", *flags], cwd=project.path, env=project.env, **options)
        self.numbers = itertools.count(1)
        self.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "t", "version": "1"})
        self.send(method="notifications/initialized")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.server.communicate(timeout=60)

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.server.stdin, flush=True)

    def ask(self, method, **params):
        self.send(id=(number := next(self.numbers)), method=method, params=params)
        return next(answer["result"] for answer in map(json.loads, self.server.stdout) if answer.get("id") == number)

    def call(self, tool, **arguments):
        result = self.ask("tools/call", name=tool, arguments=arguments)
        print(tool, str(arguments)[:200], result["content"][0]["text"][:3000])
        fields = result["structuredContent"]
        assert json.loads(result["content"][0]["text"]) == fields
        assert result["isError"] == ("error" in fields)
        return fields

    def finish(self, tool, **arguments):
        for _ in range(100):
            if (fields := self.call(tool, **arguments))["state"] not in ("queued", "running"):
                return fields
        raise AssertionError("it never ended")
