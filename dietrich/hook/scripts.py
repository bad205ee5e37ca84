"""The shell scripts that `hook install` writes.

Everything specific to one computer is in a launcher in the git folder. The hook only calls that launcher, so the hook
can be committed or shared between repositories, and it does nothing where Dietrich is not installed.
"""

import os
import re
import shlex
import sys

from dietrich.hook import Name

MARK = "# Written by `dietrich hook install`."
_LAUNCHER = """#!/bin/sh
{mark}
[ -z "$DIETRICH_LANDING$DIETRICH_SKIP" ] || exit 0
# A GUI client may have next to nothing on its PATH.
command -v git-dietrich >/dev/null 2>&1 || export PATH={path}:"$PATH"
python={python}
[ -x "$python" ] || {{ echo "Nothing was checked. Run: dietrich hook install {name}" >&2; exit 0; }}
{call}
"""
_CALL = 'exec "$python" -P -m dietrich hook run {options}{name} "$@"'
_CALL_IN_BACKGROUND = """dir=$(git rev-parse --git-dir)
[ -d "$dir/rebase-merge" ] || [ -d "$dir/rebase-apply" ] && exit 0
commit=$(git rev-parse HEAD)
nohup "$python" -P -m dietrich hook run {name} "$commit" </dev/null >/dev/null 2>&1 &"""
_LINE = 'dietrich="$(git rev-parse --git-common-dir)/dietrich/{name}"; [ ! -x "$dietrich" ] || "$dietrich" "$@"'
_HOOK = """#!/bin/sh
{mark} `dietrich hook uninstall {name}` brings back what was here.
input=$({read})
given() {{ [ -z "$input" ] || printf '%s\\n' "$input"; }}
before="$(dirname "$0")/{name}.before-dietrich"
if [ -x "$before" ]; then given | {before} "$@" || {on_failure}; fi
given | {{ {line}; }}
"""
# The user's lines run in a process of their own, so they cannot use up the input, or leave before Dietrich's turn.
_HUSKY_BLOCK = """{mark} It runs the rest of this file first, and then Dietrich.
dietrich="$(git rev-parse --git-common-dir)/dietrich/{name}"
if [ -x "$dietrich" ] && [ -z "${{DIETRICH_WRAPPED-}}" ]; then
  input=$({read})
  given() {{ [ -z "$input" ] || printf '%s\\n' "$input"; }}
  given | DIETRICH_WRAPPED=1 {again} "$@" || {on_failure}
  given | "$dietrich" "$@"
  exit
fi
unset DIETRICH_WRAPPED
"""
HUSKY_BLOCK = re.compile(rf"{re.escape(MARK)}.*?\nunset DIETRICH_WRAPPED\n", re.DOTALL)
HUSKY_HEADER = re.compile(r"(#!.*\n)?((?:\s*#.*\n)*\s*(?:\.|source) .*husky\.sh.*\n)?")
"""Up to husky 8, a script starts husky itself. That must come first, because it may switch the hook off."""


def launcher(name: Name, strict: bool) -> str:
    call = _CALL_IN_BACKGROUND if name == "post-commit" else _CALL
    call = call.format(name=name, options="--strict " if strict else "")
    path = shlex.quote(os.environ.get("PATH", ""))
    return _LAUNCHER.format(mark=MARK, name=name, path=path, python=shlex.quote(sys.executable), call=call)


def line(name: Name) -> str:
    """Return the line that calls the launcher."""
    return _LINE.format(name=name)


def hook(name: Name, earlier_hook: str) -> str:
    before = '"$before"'
    shell = re.match(r"#! ?(\S+(?: \w*sh)?(?<=sh)(?: -\w+)?)\n", earlier_hook)
    if shell and re.search(r"basename|\$\{0#", earlier_hook):  # It reads its own name, so $0 must be as before.
        before = f'before="$before" {shell[1]} -c \'. "$before"\' "$0"'
    return _HOOK.format(**_values(name), line=line(name), before=before)


def husky_block(name: Name, is_run_by_husky: bool) -> str:
    """husky runs a script with `sh -e`, whatever its first line says."""
    return _HUSKY_BLOCK.format(**_values(name), again='sh -e "$0"' if is_run_by_husky else '"$0"')


def _values(name: Name) -> dict[str, str]:
    read = "cat" if name == "pre-push" else ":"
    return {"mark": MARK, "name": name, "read": read, "on_failure": ":" if name == "post-commit" else "exit"}
