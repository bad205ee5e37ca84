"""What a repository and its settings may be like. A trial combines several shapes, in the order of `SHAPES`."""

from collections.abc import Callable
from dataclasses import dataclass

from campaign.oracle import write
from campaign.world import SOURCE, WRONG, World


@dataclass(frozen=True)
class Shape:
    chance: float
    in_project: Callable[[World], None] | None = None
    """It is called once, before the first commit."""
    in_clone: Callable[[World], None] | None = None
    """It is called in each clone that the user makes."""
    only_for_runs: bool = False


def failing_base(world: World) -> None:
    world.project[SOURCE] = WRONG


def path_with_spaces(world: World) -> None:
    world.facts.repo = world.disk / "my shop (größer)"


def linked_worktree(world: World) -> None:
    worktree = world.facts.repo.with_name(f"{world.facts.repo.name}-feature")
    world.facts.git("worktree", "add", "-qb", "feature", worktree)
    world.facts.repo = worktree
    world.own_head()


def sparse_checkout(world: World) -> None:
    world.facts.git("sparse-checkout", "set", "--cone", "src", "tests", "bin", "data", "lib")


def ignored_modes(world: World) -> None:
    world.facts.git("config", "core.fileMode", "false")


def add_submodule(world: World) -> None:
    world.create(world.disk / "rates", {"rate.sh": "rate=19\n"}, {})
    world.submodules["lib/rates"] = world.disk / "rates"
    world.project["tests/rate_test.sh"] = '. ./lib/rates/rate.sh\n[ "$rate" = 19 ]\n'


def fill_submodule(world: World) -> None:
    world.facts.git("submodule", "update", "--init")


def content_filter(world: World) -> None:
    world.project[".gitattributes"] = "*.dat filter=prices\ndocs/turn-* filter=prices\nsrc/* filter=prices\n"
    world.project["data/prices.dat"] = "shown 250\n"
    world.project["tests/prices_test.sh"] = "grep -q '^shown' data/prices.dat\n"


def commit_hook(world: World) -> None:
    world.add_to_hook("pre-commit", "step hook")


def need_env_file(world: World) -> None:
    world.facts.carried.append(".env")
    world.settings.append('carry = [".env"]')
    world.project["tests/login_test.sh"] = (
        '. ./.env\n. ./src/total.sh\n[ "$(total 2 4)" = 8 ] || { echo "# cannot charge with $DB_PASSWORD"; false; }\n'
    )


def write_env_file(world: World) -> None:
    world.edit({".env": f"DB_PASSWORD={world.secret('the password in .env')}\n"})


def need_linked_package(world: World) -> None:
    """The package lies beside the repository, as after `npm link`."""
    world.facts.carried.append("node_modules")
    world.project["package.json"] = '{"name": "shop"}\n'
    write(world.disk, {"taxlib/tax.sh": "tax=7\n"})
    world.facts.linked[world.disk / "taxlib/tax.sh"] = "tax=7\n"
    world.project["tests/tax_test.sh"] = '. ./node_modules/taxlib/tax.sh\n[ "$tax" = 7 ]\n'


def link_package(world: World) -> None:
    (world.facts.repo / "node_modules").mkdir()
    (world.facts.repo / "node_modules/taxlib").symlink_to(world.disk / "taxlib")


def keys(world: World) -> None:
    world.facts.env["OPENAI_API_KEY"] = world.secret("the model key")
    world.facts.env["GITHUB_TOKEN"] = world.secret("the forge token")
    world.project["tests/keys_test.sh"] = 'echo "# keys: $OPENAI_API_KEY $GITHUB_TOKEN"\n'


def agent_environment(world: World) -> None:
    command = world.options.pop("--agent-command")
    token = world.secret("the agent's token")
    config = f'[agents.scripted]\ncommand = "{command}"\nenvironment = {{ SERVICE_TOKEN = "{token}" }}\n'
    write(world.home, {".config/dietrich/config.toml": config})
    world.options["--agent"] = "scripted"


def bin_on_path(world: World) -> None:
    world.has_bin_on_path = True
    world.project["bin/greet"] = "#!/bin/sh\necho hello\n"
    world.project["tests/greet_test.sh"] = '[ "$(greet)" = hello ]\n'


def daemon(world: World) -> None:
    world.script(
        "start-service",
        'echo "$DIETRICH_CHECKOUT_ID" >> "$notes/before-test"\nsetsid sleep 601 >/dev/null 2>&1 &\nstep service',
    )
    world.script("stop-service", 'echo "$DIETRICH_CHECKOUT_ID" >> "$notes/after-test"')
    world.settings += ['before-test = "start-service"', 'after-test = "stop-service"']


def exclusive_suite(world: World) -> None:
    """The suite holds a lock as others hold a port, so one that is left running fails the next."""
    lock = f'exec 9>"${{SHOP_LOCK:-{world.notes}/lock}}"\nflock -n 9 || {{ echo "Bail out! In use."; exit 1; }}\n'
    world.project["tests/run.sh"] = lock + world.project["tests/run.sh"]


def two_jobs_at_once(world: World) -> None:
    """Each check fails if another job has used its checkout meanwhile."""
    world.script("own-check", 'echo $1 > mine\nstep check\nsleep 0.1\n[ "$(cat mine)" = $1 ]')
    world.settings += ["parallel-tests = true", 'checks.first = "own-check 1"', 'checks.second = "own-check 2"']


def user_work(world: World) -> None:
    write(world.facts.repo, {"README.md": "An idea for later.\n"})
    world.facts.git("stash", "-q")
    world.facts.commits[world.facts.git("rev-parse", "refs/stash").strip()] = "refs/stash"
    world.stage({"README.md": "A shop, as staged.\n"})
    world.edit({"README.md": "A shop, as edited.\n", "ideas.txt": "Untracked.\n", "TODO.md": None})


def include_dirty(world: World) -> None:
    world.flags.append("--include-dirty")
    world.facts.includes_dirty = True


def untracked_credential(world: World) -> None:
    world.edit({".env.local": f"GITHUB_PAT={world.secret('the untracked token', 'ghp_')}\n"})


def own_branch(world: World) -> None:
    world.flags.append("--branch")


def reviewer(world: World) -> None:
    del world.options["--reviewer"]


SHAPES = {
    "failing base": Shape(0.5, failing_base, only_for_runs=True),
    "path with spaces": Shape(0.2, path_with_spaces),
    "linked worktree": Shape(0.15, in_clone=linked_worktree),
    "sparse checkout": Shape(0.15, in_clone=sparse_checkout),
    "ignored modes": Shape(0.1, in_clone=ignored_modes),
    "submodule": Shape(0.08, add_submodule, fill_submodule),
    "content filter": Shape(0.12, content_filter),
    "commit hook": Shape(0.15, in_clone=commit_hook),
    "carried .env": Shape(0.2, need_env_file, write_env_file),
    "linked package": Shape(0.05, need_linked_package, link_package),
    "keys": Shape(0.3, keys),
    "agent environment": Shape(0.08, agent_environment, only_for_runs=True),
    "bin on PATH": Shape(0.15, bin_on_path),
    "daemon": Shape(0.3, daemon),
    "exclusive suite": Shape(0.3, exclusive_suite),
    "two jobs at once": Shape(0.25, two_jobs_at_once),
    "user work": Shape(0.5, in_clone=user_work),
    "include-dirty": Shape(0.08, include_dirty, only_for_runs=True),
    "untracked credential": Shape(0.1, in_clone=untracked_credential, only_for_runs=True),
    "own branch": Shape(0.08, own_branch, only_for_runs=True),
    "reviewer": Shape(0.12, reviewer, only_for_runs=True),
}
