"""node --test, jest, vitest and mocha, through reporters that NODE_OPTIONS brings in."""

import json
from pathlib import Path

from dietrich_adapters.runners.report import PROBES, extend

TO_STDOUT = "--test-reporter-destination=stdout"
REPORTERS = (
    f"--test-reporter={(PROBES / 'node_test.cjs').as_uri()} --test-reporter-destination=stderr "
    f"--test-reporter=spec {TO_STDOUT}"
)
NO_TASK_CACHE = {"TURBO_FORCE": "true", "TURBO_ENV_MODE": "loose", "NX_SKIP_NX_CACHE": "true", "NX_DAEMON": "false"}


def prepare(env: dict[str, str], reports: Path) -> None:
    preload = json.dumps(str(PROBES / "preload.cjs"), ensure_ascii=False)
    extend(env, "NODE_OPTIONS", f"--require {preload} {REPORTERS}", " ")
    env.pop("NODE_TEST_CONTEXT", None)
    env |= NO_TASK_CACHE | {"WIREIT_CACHE": "none", "npm_config_bail": "false", "pnpm_config_bail": "false"}


def mend(env: dict[str, str], reports: Path, output: str) -> bool:
    options = env["NODE_OPTIONS"]
    if "must match the number of specified '--test-reporter-destination'" in output:
        env["NODE_OPTIONS"] = f"{options} {TO_STDOUT}"  # the script names a reporter and no destination
    elif "--test-reporter= is not allowed in NODE_OPTIONS" in output:
        env["NODE_OPTIONS"] = options.replace(REPORTERS, "")  # a Node without test reporters
    return env["NODE_OPTIONS"] != options
