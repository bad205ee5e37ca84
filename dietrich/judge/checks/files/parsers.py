"""Asks each language's own tool, in the project's environment, whether some files parse."""

import posixpath
import re
import shlex
from collections import defaultdict
from dataclasses import replace

from dietrich.base import text
from dietrich.runner.job import Job
from dietrich.suites import subprojects
from dietrich.suites.base import Base
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.code.syntax import Fault, Parser
from dietrich_adapters.ecosystems.files import name_of

# The tools run two at a time. The answers then come in turn, each after a separator, its number and its exit code.
_SCRIPT = r"""
{calls}
wait
for place in "$DIETRICH_INPUTS"/file-*/; do
  read -r code <"$place.code"
  printf '\036%s %s\n' "$place" "$code"
  [ "$code" = 0 ] || head -c 4000 "$place.output" | tr -d '\036'
done
"""
_CALL = (
    'place="$DIETRICH_INPUTS/file-{number}"; FILE="$place"/{name}; '
    '(cd "$CHECKOUT"/{folder} && ({command}) >"$place/.output" 2>&1; echo $? >"$place/.code")'
)
_ANSWER = re.compile(r"\x1efile-(\d+)/ (\d+)\n([^\x1e]*)")


def ask(base: Base, tree: str, contents: dict[str, bytes]) -> dict[str, Fault | None]:
    """Return the answer for each file on which its tool has one. The files need not be those of the tree."""
    parsers = {path: parser for path in contents if (parser := paths.parser(path))}
    owners = subprojects.owners_of_each(list(parsers), base.survey.subprojects)
    folder_of = {path: part.folder for path, part in owners}
    by_folder = defaultdict(list)
    for path in parsers:
        by_folder[folder_of.get(path, base.origin.folder)].append(path)
    jobs = [_job(tree, folder, files, contents, parsers) for folder, files in by_folder.items()]
    results = base.runner.run_all([replace(job, carry=base.generated) for job in jobs])
    answers: dict[str, Fault | None] = {}
    for files, result in zip(by_folder.values(), results, strict=True):
        for number, code, output in _ANSWER.findall(result.output):
            path = files[int(number)]
            output = output.replace(f"file-{number}/{_input_name(path)}", "FILE")
            if code == "0":
                answers[path] = None
            elif error := re.search(parsers[path].error, output, re.MULTILINE):
                answers[path] = Fault(int(error["line"]), text.escaped(error["message"]), is_certain=True)
    return answers


def _job(tree: str, folder: str, files: list[str], contents: dict[str, bytes], parsers: dict[str, Parser]) -> Job:
    inputs = {}
    calls = []
    for number, path in enumerate(files):
        name = _input_name(path)
        inputs[f"file-{number}/{name}"] = contents[path]
        place = shlex.quote(posixpath.dirname(path))
        calls.append(_CALL.format(number=number, name=name, folder=place, command=parsers[path].command))
    halves = ["\n".join(["(:", *calls[start::2], ") &"]) for start in (0, 1)]
    inputs["script"] = _SCRIPT.format(calls="\n".join(halves)).encode(errors="surrogateescape")
    purpose = f"parse {text.some(files, 2)}"
    return Job(tree, folder, '. "$DIETRICH_INPUTS/script"', is_tool=True, inputs=inputs, purpose=purpose)


def _input_name(path: str) -> str:
    """Some tools go by the name's suffixes. All that a shell or an output could change is replaced."""
    return re.sub(r"[^A-Za-z0-9.-]|^\.", "_", name_of(path))
