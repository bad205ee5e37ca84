"""`dietrich config`."""

import json
import sys

from dietrich.config.flags import RUN, Flags, Json, with_settings
from dietrich.git import Repo
from dietrich.model.settings import Settings
from dietrich.project import Here, outside
from dietrich.report import json_output
from dietrich.report.printer import Printer
from dietrich.voice import memory, soul


def voice_of(repo: Repo | None, settings: Settings) -> str:
    """What a profile ends up with, beside its settings."""
    found = soul.find(settings, repo.root if repo else None).file
    named = "the built-in SOUL.md" if found == soul.BUILT_IN else found
    files = f"{named}; memory in {memory.of_user(settings.profile).file}"
    return f"profile {settings.profile}: {files}" if settings.profile else files


@with_settings(*RUN)
def config(flags: Flags, as_json: Json = False) -> None:
    """Show each setting, and where it comes from."""
    here = Here.find(flags)
    settings, origins = (here.settings, here.origins) if here else outside(flags)
    voice = voice_of(here.repo if here else None, settings)
    values = settings.without_secrets().model_dump(by_alias=True)
    rows = {
        key: {"value": value, "source": origins.get(key.replace("-", "_"), "default")} for key, value in values.items()
    }
    if as_json:
        print(json_output.dumps({"settings": rows, "voice": voice}))
        return
    shown = {key: "-" if value is None else json.dumps(value, ensure_ascii=False) for key, value in values.items()}
    Printer(sys.stdout).table([[key, f"{shown[key]}  ({row['source']})"] for key, row in rows.items()])
    Printer(sys.stdout).line(f"\nVoice: {voice}")
