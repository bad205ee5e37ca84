"""Writes the description of a pull request. Only its line on the issue can close or mention anything."""

from dietrich.base import text
from dietrich.model.plan import Plan
from dietrich.model.run import RunRecord
from dietrich.report import markdown
from dietrich_adapters.ecosystems import paths

BEGIN = "<!-- dietrich: the text from here to the end mark is replaced by `dietrich pr` -->"
END = "<!-- dietrich: end -->"
_CUT = "*The rest does not fit here. `dietrich show` has it.*"


def description(plan: Plan, runs: list[tuple[RunRecord, str]], others: list[str], repository: str, size: int) -> str:
    """`runs` are those in the pull request, each with its commit, and `others` are the commits that no run has made."""
    caveats = [f"This commit comes from no run of this task: {commit}" for commit in others]
    rewritten = [commit for run, commit in runs if commit != run.verdict.commit]
    caveats += [f"Commit {commit[:10]} was rebased or edited after its tests ran." for commit in rewritten]
    unfinished = [f"{step.goal} ({step.status_word})" for step in plan.steps if not step.landed]
    later = [*(contract.outcome for contract in plan.beyond_limit), *plan.later]
    sections = [
        *_opening([run for run, _ in runs if not run.undone]),
        f"**Task:** {markdown.inline(text.one_line(plan.first.task, 2000))}",
        *markdown.lists({"Steps that have not landed": unfinished, "Left for later": later, "Not checked": caveats}),
    ]
    for position, (run, commit) in enumerate(runs, 1):
        sections += _run(run, commit, f"{position}. " if len(runs) > 1 else "")
    kept = [BEGIN]
    end = [*_issue(plan, repository), END]
    # GitLab finds `Closes #7` even in code. Whole sections are left out, because half of one may not be escaped.
    for section in (text.unlinked(written).replace("<!-- dietrich", "<!-- \u200bdietrich") for written in sections):
        if len("\n\n".join([*kept, section, _CUT, *end])) > size:
            kept.append(_CUT)
            break
        kept.append(section)
    return "\n\n".join([*kept, *end])


def around(body: str) -> tuple[str, str]:
    """Return what people have written before and after Dietrich's part of a description."""
    before, begin, rest = body.partition(BEGIN)
    if begin and END in rest:
        return before, rest.partition(END)[2]
    return f"{body}\n\n" if body else "", ""


def _opening(runs: list[RunRecord]) -> list[str]:
    """Say what changes in behaviour, and where to look. Without a reviewer's choice, that is the largest edit."""
    changes = [markdown.inline(text.one_line(run.message.body or run.goal, 1500)) for run in runs]
    places = [place for run in runs for place in run.message.look_at]
    files = [file for run in runs for file in run.verdict.files if paths.is_product(file.path)]
    if not places and files:
        places = [f"{max(files, key=lambda file: file.added + file.removed).path}: it has the largest edit."]
    return [*changes, *markdown.lists({"Worth a look": places[:2]})]


def _issue(plan: Plan, repository: str) -> list[str]:
    if not (issue := plan.first.issue):
        return []
    name = f"#{issue.number}" if f"/{repository}/".lower() in issue.url.lower() else issue.url
    last = plan.steps[-1].contract
    has_only_pinned = last and last.tests_first
    is_done = all(step.stands for step in plan.steps) and not plan.beyond_limit
    if is_done and not has_only_pinned and not issue.is_left_over:
        return [f"Closes {name}"]
    return [f"This is a part of the work on {name}, which stays open."]


def _run(run: RunRecord, commit: str, number: str) -> list[str]:
    heading = f"### {number}{'Amendment: ' if run.amends else ''}{markdown.inline(text.one_line(run.goal, 500))}"
    signature = f"*Commit {commit[:10]}, run {run.number}, by {markdown.code(run.agent)}.*"
    if run.undone:
        return [heading, signature, "This was undone by a later commit."]
    contract = run.contract_with([])
    verdict = run.verdict.but(notes=[], cost_usd=run.cost)
    fields = {
        "Verification": contract.verification,
        "Constraints": contract.constraints,
        "Boundaries": contract.boundaries,
        "Accepted by a person": run.waivers,
    }
    sections = [heading, signature]
    sections += markdown.lists(fields | {"What green means": list(filter(None, [verdict.proof.summary]))})
    sections += markdown.findings([finding for finding in verdict.findings if finding.rule != "forge"])
    sections += markdown.facts(verdict)
    if run.account.text:
        claim = markdown.inline(text.one_line(run.account.text, 6000))
        sections.append(f"**The agent's account, which is a claim and not evidence**\n> {claim}")
    return list(filter(None, sections))
