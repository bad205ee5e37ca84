"""The commands that several others suggest as the next one."""

from dietrich.model.run import RunRecord

NEW_RUN = 'dietrich "your task"'


def command_to_follow(record: RunRecord) -> str | None:
    """Return the command for a run that is at work or on the board, and None for any other."""
    if record.state == "queued" and record.kind == "card":
        return "dietrich board work"
    was_detached = record.state == "queued" and (record.amends or not record.job)  # It is about to start.
    return f"dietrich log -f {record.number}" if was_detached or record.state == "running" else None


def command_to_look_at(record: RunRecord) -> str:
    return command_to_follow(record) or f"dietrich show {record.number}"
