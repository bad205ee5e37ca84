"""Rewrites the tables of commands, settings and rule ids in the docs from the code."""

import json
import re
from pathlib import Path

import typer

from dietrich.__main__ import application
from dietrich.model.rules import RULES
from dietrich.model.settings import Settings, Variant

PAGES = [Path(__file__).parents[1] / "docs" / name for name in ("reference.md", "rules.md")]


def commands(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")
        else:
            arguments = [
                one.metavar if one.required else f"[{one.metavar}]"
                for one in command.params
                if one.param_type_name == "argument"
            ]
            yield f"`{' '.join([prefix + name, *arguments])}`", command.help.partition("\n")[0]


def settings(model, prefix=""):
    for field in model.model_fields.values():
        if hasattr(field.annotation, "model_fields"):
            yield from settings(field.annotation, f"{field.alias}.")
        elif field.alias == "agents":
            yield from settings(Variant, "agents.NAME.")
        else:
            default = "" if field.default in (None, [], {}, "") else f"`{json.dumps(field.default)}`"
            yield f"`{prefix}{field.alias}`", default, field.description


def rules(status):
    return [(f"`{name}`", rule.meaning, rule.remedy) for name, rule in RULES[status].items()]


def table(head, rows):
    lines = [head, ["---"] * len(head), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def current(page):
    tables = {
        "commands": table(["Command", "Does"], commands(typer.main.get_command(application()))),
        "settings": table(["Key", "Default", "Meaning"], settings(Settings)),
        **{status: table(["Id", "Means", "What to do"], rules(status)) for status in RULES},
    }
    marked = r"(?s)<!-- ([\w -]+) -->\n.*?<!-- end -->"
    return re.sub(marked, lambda found: f"<!-- {found[1]} -->\n{tables[found[1]]}<!-- end -->", page.read_text())


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(current(page))
