"""Offers the tools through the MCP SDK. No other module imports that, for it is optional and slow to load."""

import inspect
import json
import os
import signal
from collections.abc import Awaitable, Callable
from functools import wraps
from importlib.metadata import version
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent, ToolAnnotations

from dietrich.agents.prompts import render
from dietrich.base.errors import DietrichError
from dietrich.mcp import limits
from dietrich.mcp.children import Children, Fields
from dietrich.mcp.tools import Tools
from dietrich.report import json_output

_MAY_LACK_A_VARIABLE = {"agent-not-logged-in", "agent-not-installed"}
_ABOUT_VARIABLES = (
    "An MCP client may withhold your variables from Dietrich, such as a model's key. "
    "In Codex, name them in `env_vars` under `[mcp_servers.dietrich]`."
)


def serve(seconds: float) -> None:
    children = Children()
    tools = Tools(children, seconds)
    server = MCPServer("dietrich", version=version("dietrich"), instructions=render("mcp"), log_level="WARNING")
    for tool in (tools.check, tools.review, tools.run, tools.wait, tools.show, tools.steer, tools.amend):
        hints = ToolAnnotations(read_only_hint=tool in (tools.wait, tools.show))
        server.add_tool(_answering(tool), description=inspect.getdoc(tool), annotations=hints, structured_output=False)

    def leave(number: int, frame: object) -> None:
        children.terminate()
        os._exit(128 + number)  # An ordinary exit would wait for the thread that reads stdin.

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, leave)
    server.run()


def _answering(tool: Callable[..., Awaitable[Fields]]) -> Callable[..., Awaitable[CallToolResult]]:
    """A verdict is a result, whatever its status. Only a wrong call is an error."""

    @wraps(tool)
    async def answer(**arguments: Any) -> CallToolResult:
        try:
            limits.refuse_unfit_text(arguments)
            printed = json_output.dumps(_with_hint(await tool(**arguments)))
        except DietrichError as error:
            printed = json_output.of_error(error)
        fields = json.loads(printed)
        content = TextContent(type="text", text=printed)
        return CallToolResult(content=[content], structured_content=fields, is_error="error" in fields)

    return answer


def _with_hint(fields: Fields) -> Fields:
    if any(finding["rule"] in _MAY_LACK_A_VARIABLE for finding in fields.get("findings", [])):
        return fields | {"notes": [*fields["notes"], _ABOUT_VARIABLES]}
    return fields
