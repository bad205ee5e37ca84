"""Reads tox.ini and setup.cfg."""

import configparser


def read(text: str) -> dict[str, dict[str, str]] | None:
    """Return the options of each section, or None if the file is invalid."""
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        return None
    return {section: dict(parser.items(section)) for section in parser.sections()}


def section(text: str, name: str) -> dict[str, str]:
    """An invalid file counts as empty, because the project's own tool will say what is wrong."""
    return (read(text) or {}).get(name, {})
