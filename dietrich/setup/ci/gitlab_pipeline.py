"""Reads a project's GitLab pipeline, with its local includes, `extends` and `!reference`."""

import re
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from typing import Any, Self

from dietrich.git import Files
from dietrich.setup.ci import scripts, yaml_text
from dietrich.setup.ci.yaml_text import Reference, mapping, sequence

MAIN_FILE = ".gitlab-ci.yml"
DEEPEST = 11  # GitLab follows `extends` no further. The limit also ends a cycle.
_DEFAULTS = ("image", "services", "before_script", "tags")
_NO_JOBS = (*_DEFAULTS, "default", "include", "stages", "variables", "workflow", "after_script", "cache")
_IS_MERGE_REQUEST = re.compile(r"==\s*.merge_request_event|=~.*merge_request|\$CI_MERGE_REQUEST_\w+\b(?!\s*== *null)")
_IS_NARROWED = re.compile(r"'(changes|exists|variables)':|&&|_(TITLE|LABELS|NAME|DRAFT)\b")


@dataclass(frozen=True)
class Pipeline:
    content: dict[str, Any]
    outside: list[str]
    """The includes that are not in this repository."""
    notes: list[str]

    @classmethod
    def read(cls, files: Files) -> Self:
        content: dict[str, Any] = {}
        outside = []
        notes = []
        paths = [MAIN_FILE]
        for path in paths:
            if (loaded := yaml_text.load(files.text(path))) is None:
                notes.append(f"{path} is no valid CI file, so nothing was taken from it.")
                continue
            content = _merged(loaded, content)
            for entry in sequence(loaded.get("include")):
                local = str(mapping(entry).get("local", entry)).lstrip("/")
                if not (found := [file for file in files.paths if fnmatch(file, local)]) and "dietrich" not in local:
                    outside.append(local)
                paths += [file for file in found if file not in paths]
        if outside:
            notes.append("Includes from outside the repository were not read. Check the job's stage and rules.")
        return cls(content, outside, notes)

    def _resolved(self, value: Any, depth: int = 0) -> Any:
        """Follow each `!reference`, and flatten lists as GitLab does."""
        if depth > 2 * DEEPEST:
            return None
        if isinstance(value, Reference):
            found: Any = self._extended(str(value[0])) if value else None
            for key in value[1:]:
                found = mapping(found).get(str(key))
            return self._resolved(found, depth + 1)
        if isinstance(value, list):
            return [item for inner in value for item in sequence(self._resolved(inner, depth + 1))]
        if isinstance(value, dict):
            return {key: self._resolved(inner, depth + 1) for key, inner in value.items()}
        return value

    def _extended(self, name: str, depth: int = 0) -> Any:
        own = self.content.get(name)
        if not isinstance(own, dict) or depth >= DEEPEST:
            return own
        inherited: dict[str, Any] = {}
        for parent in sequence(own.get("extends")):
            inherited = _merged(inherited, mapping(self._extended(str(parent), depth + 1)))
        return _merged(inherited, own)

    def _job(self, name: str) -> dict[str, Any]:
        defaults = self.content | mapping(self.content.get("default"))
        inherited = {key: defaults[key] for key in _DEFAULTS if key in defaults}
        job = mapping(self._resolved(inherited | mapping(self._extended(name))))
        row = mapping(next(iter(sequence(mapping(job.get("parallel")).get("matrix"))), None))
        variables = mapping(job.get("variables")) | {key: sequence(values)[-1] for key, values in row.items() if values}
        return job | {"variables": variables} | {key: sequence(job.get(key)) for key in ("script", "before_script")}

    @cached_property
    def jobs(self) -> dict[str, dict[str, Any]]:
        return {name: self._job(name) for name in map(str, self.content) if name not in _NO_JOBS and name[:1] != "."}

    def test_job(self) -> tuple[str, dict[str, Any]]:
        """Return the name and the keys of the job that runs the tests. Without one, return only the runner's tags."""
        # The inputs of a file's `spec` are not filled in outside that file.
        jobs = {name: job for name, job in self.jobs.items() if not scripts.ships(name, job) and "$[[" not in str(job)}
        found = [name for name, job in jobs.items() if scripts.runs_tests("\n".join(map(str, job["script"])))]
        found = found or [name for name in jobs if re.fullmatch(r"(unit.?)?tests?", name) and jobs[name]["script"]]
        name = min(found, key=lambda name: bool(scripts.SIDE_JOB.search(name)), default="")
        tags = next((job["tags"] for job in jobs.values() if "tags" in job), None)
        return name, jobs.get(name, {"tags": tags})

    def stage_for(self, job: dict[str, Any]) -> str:
        """A stage that the pipeline does not list would make the whole file invalid."""
        stages = [str(stage) for stage in sequence(self._resolved(self.content.get("stages")))]
        if not stages and self.outside:  # An include may list them. Those that the jobs use exist for certain.
            stages = [str(other.get("stage", "test")) for other in self.jobs.values()]
        stages = [stage for stage in stages if stage not in (".pre", ".post")] or ["test"]
        return next(stage for stage in (job.get("stage"), "test", stages[0]) if stage in stages)

    @property
    def has_merge_request_pipelines(self) -> bool:
        """Without `workflow: rules`, a job runs in one only if its own `rules` or `only` say so."""
        workflow = self._resolved(mapping(self.content.get("workflow")).get("rules"))
        if workflow and not _admit_merge_requests(workflow):
            return False
        for_all = bool(workflow) or any("MergeRequest-Pipelines" in entry for entry in self.outside)
        if not (jobs := self.jobs):
            return for_all
        inside = {name: job for name, job in jobs.items() if _runs_in_merge_requests(job, for_all)}
        conditions = [[job.get(key) for key in ("rules", "only", "except")] for job in inside.values()]
        if not all(_IS_NARROWED.search(str(condition)) for condition in conditions):
            return True
        # Only some merge requests get a pipeline. For the others, the jobs of the branch must go on deciding.
        for_branches = {name for name, job in jobs.items() if not job.keys() & {"rules", "only"}}
        for_branches |= {name for name, job in jobs.items() if "'branches'" in str(job.get("only"))}
        for_branches |= {self.test_job()[0]} & jobs.keys()
        return bool(inside) and for_branches <= inside.keys()


def _runs_in_merge_requests(job: dict[str, Any], otherwise: bool) -> bool:
    if "rules" in job:
        return _admit_merge_requests(job["rules"])
    if "merge_requests" in str(job.get("except")):
        return False
    return "merge_requests" in str(job["only"]) if "only" in job else otherwise


def _admit_merge_requests(rules: object) -> bool:
    """The first rule for merge requests decides. One that keeps out only some of them is passed over."""
    for rule in map(mapping, sequence(rules)):
        condition = str(rule.get("if", ""))
        admits = rule.get("when") != "never"
        if not condition and (admits or not rule.keys() & {"changes", "exists"}):
            return admits
        is_for_only_some = re.search(r"&&|_(TITLE|LABELS|NAME|DRAFT)", condition)
        if _IS_MERGE_REQUEST.search(condition) and (admits or not is_for_only_some):
            return admits
        if not admits and re.fullmatch(r"""\$CI_PIPELINE_SOURCE *!= *["']push["']""", condition):
            return False
    return False


def _merged(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    both = {key for key in above if isinstance(above[key], dict) and isinstance(below.get(key), dict)}
    return below | above | {key: _merged(below[key], above[key]) for key in both}
