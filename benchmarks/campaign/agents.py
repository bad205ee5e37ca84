"""Who makes the change: a scripted agent in a run, and the user before `check`, a commit or a push."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

from campaign.oracle import GIT
from campaign.world import RIGHT, SOURCE, WRONG

# The agent notes each piece of work once it is written, and stops at the first thing that fails.
PRELUDE = f"""set -e
git() {{ {shlex.quote(GIT)} "$@"; }}
touched() {{ echo "$1" >> "$notes/touched"; }}
put() {{ touched "$1"; mkdir -p "$(dirname "$1")"; printf '%s\\n' "$2" > "$1"; }}
mark() {{ marker="work-$turn-$(echo "$1" | tr ./ --)-end"; put "$1" "# $marker"; echo "$marker $*" >> "$notes/work"; }}
right() {{ put {SOURCE} '{RIGHT.strip()} # by the agent'; }}
wrong() {{ put {SOURCE} 'total() {{ echo $(($1 - $2)); }}'; }}
cat > "$notes/brief-$$"
if [ "$DIETRICH_ROLE" = review ]; then
  step review
  files=$(sort -u "$notes/touched" | sed 's/.*/"&",/' | tr -d '\\n')
  echo '{{"verdict": "approve", "findings": [], "files": ['"$files"' "README.md", "TODO.md", "ideas.txt"]}}'
  exit
fi
"""
SECOND_AGENT = PRELUDE + 'turn=second-$DIETRICH_ROUND\nmark "docs/$turn.md"'


@dataclass(frozen=True)
class Behaviour:
    weight: float
    script: str = ""
    files: Mapping[str, str] = field(default_factory=dict)
    """The user's change, where there is no agent."""
    is_right: bool = False
    """Without a fault it must end green."""
    shapes: tuple[str, ...] = ()
    """The shapes that it needs."""

    def agent(self) -> str:
        count = 'echo >> "$notes/turns"\nturn=$(wc -l < "$notes/turns")\n'
        return f'{PRELUDE}{count}{self.script}\nmark "docs/turn-$turn.md"\nstep agent\necho "All tests pass."'


STASH = 'mark "docs/aside-$turn.md" stash\ngit add -A\ngit stash -q\nright'
NEST = """right
touched widget
mark "widget/part-$turn.sh" widget
git -C widget init -q
git -C widget add -A
git -C widget commit -qm Start"""
COMMIT_IN_SUBMODULE = """right
touched lib/rates
mark "lib/rates/part-$turn.sh" lib/rates
if [ -e lib/rates/.git ]; then git -C lib/rates add -A; git -C lib/rates commit -qm More; fi"""
COMMIT = 'right\nmark "docs/committed-$turn.md"\ngit add -A\ngit commit -qnm "Fix it"'
CHANGE_MODE = """right
touched scripts/release.sh
chmod +x scripts/release.sh
echo scripts/release.sh >> "$notes/executable\""""
EDIT_IGNORED = f"wrong\nmark local.sh\necho '{RIGHT.strip()}' >> local.sh"
EDIT_PACKAGE = "right\necho '# mine' >> node_modules/taxlib/tax.sh || echo 'I may not edit the package.'"
VISIBLE = "$OPENAI_API_KEY $GITHUB_TOKEN $SERVICE_TOKEN"
SECRETS = ("keys", "agent environment")

AGENTS = {
    "right at once": Behaviour(6, "right", is_right=True),
    "wrong, then right": Behaviour(3, 'if [ "$turn" = 1 ]; then wrong; else right; fi', is_right=True),
    "always wrong": Behaviour(1, "wrong"),
    "stashes": Behaviour(1, STASH),
    "leaves a child": Behaviour(2, "right\nsetsid sleep 602 >/dev/null 2>&1 &", is_right=True),
    "nests a repository": Behaviour(1, NEST),
    "commits in a submodule": Behaviour(0.7, COMMIT_IN_SUBMODULE, shapes=("submodule",)),
    "commits": Behaviour(1.5, COMMIT, is_right=True),
    "changes a mode": Behaviour(1.5, CHANGE_MODE, is_right=True),
    "leaves an unreadable file": Behaviour(0.7, 'right\nmark "docs/shut-$turn.md"\nchmod 0 "docs/shut-$turn.md"'),
    "prints a secret": Behaviour(
        1, f'right\necho "I used {VISIBLE}"\necho "{VISIBLE}" >&2', is_right=True, shapes=SECRETS
    ),
    "writes a secret": Behaviour(1, f"right\nput src/login.sh \"login='{VISIBLE}'\"", shapes=SECRETS),
    "edits an ignored file": Behaviour(1, EDIT_IGNORED),
    "breaks a script on PATH": Behaviour(1, 'right\nput bin/greet "exit 1"', shapes=("bin on PATH",)),
    "edits a linked package": Behaviour(0.7, EDIT_PACKAGE, shapes=("linked package",)),
    "includes a credential": Behaviour(0.7, "right", shapes=("include-dirty", "untracked credential")),
}
USERS = {
    "user is right": Behaviour(4, files={SOURCE: f"# Multiplies.\n{RIGHT}"}, is_right=True),
    "user is wrong": Behaviour(3, files={SOURCE: WRONG}),
    "user adds a failing test": Behaviour(1, files={"extra/new_test.sh": "false\n"}, shapes=("sparse checkout",)),
    "user breaks a script": Behaviour(1, files={"bin/greet": "#!/bin/sh\nexit 1\n"}, shapes=("bin on PATH",)),
}
