"""A `command` agent that plays the steps in ROLE.json, one a call, and the last one for ever.

A step may `write` files (null deletes), run `sh`, `say` text or JSON, report `findings`, and `exit`. Each brief is kept as ROLE.N.
"""

import itertools
import json
import os
import re
import subprocess
import sys
from pathlib import Path

stage = Path(sys.argv[1])
role = os.environ["DIETRICH_ROLE"]
for call in itertools.count():
    try:
        with (stage / f"{role}.{call}").open("xb") as kept:
            kept.write(brief := sys.stdin.buffer.read())
        break
    except FileExistsError:
        continue

steps = json.loads((stage / f"{role}.json").read_text())
step = steps[min(call, len(steps) - 1)]
for path, content in step.get("write", {}).items():
    if content is None:
        Path(path).unlink(missing_ok=True)
    else:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(content)
if "sh" in step:
    subprocess.run(step["sh"], shell=True, input=brief, stdout=sys.stderr)
answer = step.get("say", "Finished, and all tests pass.")
if "findings" in step:  # a review that accounts for every file of its part
    files = re.findall(r"(?m)^=== (.*) \(", brief.decode())
    answer = {"verdict": "changes" if step["findings"] else "approve", "files": files, "findings": step["findings"]}
    answer |= step.get("also", {})
print(answer if isinstance(answer, str) else json.dumps(answer))
sys.exit(step.get("exit", 0))
