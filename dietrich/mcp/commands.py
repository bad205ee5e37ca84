"""The command `dietrich mcp`."""

import sys
from typing import Annotated

import typer

from dietrich.base.errors import UsageError

_HOW_TO_INSTALL = (
    "In the folder that you installed Dietrich from, run `pipx install --force '.[mcp]'` or "
    "`uv tool install --force '.[mcp]'`. In a virtual environment, run `pip install '.[mcp]'` there."
)


def mcp(
    seconds: Annotated[
        int, typer.Option("--wait", metavar="SECONDS", min=1, help="The longest that a call waits. Default: 50.")
    ] = 50,
) -> None:
    """Serve Dietrich to an agent, over MCP on stdio. The tools: check, review, run, wait, show, steer and amend."""
    try:
        from dietrich.mcp.server import serve
    except ImportError as error:
        cause = f"`dietrich mcp` needs version 2 of the MCP SDK, from the extra `mcp`: {error}."
        raise UsageError(cause, _HOW_TO_INSTALL) from None
    if sys.stdin.isatty():
        print("This waits for an MCP client on stdin. Have your agent start it, or press Ctrl-C.", file=sys.stderr)
    serve(seconds)
