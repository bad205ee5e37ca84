"""Measures a reviewer's precision and recall on the seeded bugs in fixtures/seeded_bugs.toml.

    python benchmarks/review.py --reviewer claude

All arguments go to `dietrich review`. It calls your model twice for each case, at your cost. A finding counts if it
would block. It is a hit if it is within a line of the seeded bug, and any other is a false alarm.
"""

import difflib
import json
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

CASES = tomllib.loads((Path(__file__).parents[1] / "fixtures/seeded_bugs.toml").read_text())["case"]


def blocking_lines(name: str, code: str) -> tuple[list[int], float]:
    patch = "".join(difflib.unified_diff([], code.splitlines(keepends=True), "/dev/null", f"b/{name}"))
    command = ["dietrich", "review", "--patch", "-", "--json", "--no-cache", *sys.argv[1:]]
    with tempfile.TemporaryDirectory() as nowhere:
        done = subprocess.run(command, input=patch, cwd=nowhere, capture_output=True, text=True)
    if done.returncode not in (0, 1, 3):
        sys.exit(f"There was no review of {name}:\n{done.stderr}{done.stdout}")
    verdict = json.loads(done.stdout)
    return [one["line"] for one in verdict["findings"] if one["status"] == "red"], verdict["cost_usd"] or 0


def main() -> None:
    found = hits = alarms = 0
    cost = 0.0
    for case in CASES:
        code = case["code"]
        line = code[: code.index(case["right"])].count("\n") + 1
        on_bug, first = blocking_lines(case["file"], code.replace(case["right"], case["bug"]))
        on_sound, second = blocking_lines(case["file"], code)
        near = sum(abs(number - line) <= 1 for number in on_bug)
        found = found + bool(near)
        hits = hits + near
        alarms = alarms + len(on_bug) - near + len(on_sound)
        cost += first + second
        print(f"{case['file']}: {'found' if near else 'missed'}", file=sys.stderr)
    print(f"recall {found}/{len(CASES)}, precision {hits}/{hits + alarms}, reported cost ${cost:.2f}")


if __name__ == "__main__":
    main()
