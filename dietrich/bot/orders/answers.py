"""Writes the one comment that answers an order. A job that is run again edits it."""

from dietrich.base import text
from dietrich.base.errors import DietrichError
from dietrich.bot.orders import admission
from dietrich.bot.orders.work import Work
from dietrich.model.settings import Settings
from dietrich.model.verdict import Verdict
from dietrich.report import markdown
from dietrich_adapters.forges.protocol import Forge, Post, Trigger

_CUT = "*The rest does not fit here. The job's log has it.*"
_ORDER_AGAIN = (
    "**What to do:** order again, with what the findings ask for, or run the job again once the cause is gone. "
    "Commands such as `dietrich resume` do not reach a run in CI."
)


def _marker(trigger: Trigger, is_done: bool) -> str:
    return f"<!-- dietrich:answer v1 {trigger.post.id} {'done' if is_done else 'open'} -->"


def _earlier(forge: Forge, trigger: Trigger, settings: Settings) -> Post | None:
    """Anybody can paste a marker, so the author counts too."""
    markers = _marker(trigger, is_done=True), _marker(trigger, is_done=False)
    comments = forge.conversation(trigger.number, trigger.is_pull)
    marked = (comment for comment in comments if comment.body.startswith(markers))
    return next((comment for comment in marked if comment.author.lower() == admission.own_login(forge, settings)), None)


def ignore_if_answered(forge: Forge, trigger: Trigger, settings: Settings, even_if_not_done: bool) -> None:
    answer = _earlier(forge, trigger, settings)
    if answer and (even_if_not_done or answer.body.startswith(_marker(trigger, is_done=True))):
        raise admission.Ignored("the order has its answer already")


def post(forge: Forge, trigger: Trigger, settings: Settings, body: str) -> None:
    forge.answer(trigger, body, _earlier(forge, trigger, settings))


def refusal(trigger: Trigger, error: DietrichError) -> str:
    """It does not repeat the order, which anybody may have written."""
    sections = [
        _marker(trigger, is_done=False),
        "### Dietrich: this order was not carried out",
        markdown.inline(error.cause),
        f"**What to do:** {markdown.inline(error.remedy)}",
        _signature(trigger),
    ]
    return "\n\n".join(sections)


def report(trigger: Trigger, work: Work, kept: list[str], limit: int) -> str:
    """`kept` has a sentence on each file of the job's artifact."""
    if work.waived:
        return "\n\n".join([_marker(trigger, is_done=True), work.waived.waiver, work.result, _signature(trigger)])
    verdict = work.verdict
    top = [
        _marker(trigger, is_done=bool(work.result)),
        markdown.headline(verdict),
        f"> {markdown.inline(text.one_line(admission.words_in(trigger.post.body) or '', 300))}",
        work.result or _what_is_missing(trigger, work),
    ]
    if work.is_posted and work.result:
        return "\n\n".join([*top, "The summary comment has the findings and the evidence.", _signature(trigger)])
    bottom = [*([] if work.result else [_ORDER_AGAIN]), *kept, _signature(trigger)]
    for section in [*_steps(verdict), *markdown.findings(verdict.findings), *markdown.facts(verdict)]:
        if len("\n\n".join([*top, section, _CUT, *bottom])) > limit:
            top.append(_CUT)
            break
        top.append(section)
    return "\n\n".join([*top, *bottom])


def _what_is_missing(trigger: Trigger, work: Work) -> str:
    if not work.record:
        return "The change was not reviewed in full."
    return "Nothing was pushed." if trigger.is_pull else "No pull request was opened."


def _steps(verdict: Verdict) -> list[str]:
    lines = [f"{step.outcome} ({step.status or 'not begun'})" for step in verdict.steps]
    return markdown.lists({"Steps": lines}) if len(lines) > 1 else []


def _signature(trigger: Trigger) -> str:
    job = f" in [this job](<{trigger.job_url}>)" if trigger.job_url else ""
    return f"*In answer to {markdown.code(trigger.post.author)}{job}.*"
