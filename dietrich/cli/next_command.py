"""The commands that several others suggest as the next one."""

from dietrich.model.run import RunRecord

NEW_RUN = 'dietrich "your task"'


def command_to_follow(record: RunRecord) -> str | None:
    """Return the command for a run that is at work or on the board, and None for any other."""
    if record.state == "running":
        return f"dietrich log -f {record.number}"
    if record.state == "queued" and record.kind == "card":
        return "dietrich board work"
    if record.state == "queued" and (record.amends or not record.job):  # It was detached, and is about to start.
        return f"dietrich log -f {record.number}"
    return None


def command_to_look_at(record: RunRecord) -> str:
    return command_to_follow(record) or f"dietrich show {record.number}"
