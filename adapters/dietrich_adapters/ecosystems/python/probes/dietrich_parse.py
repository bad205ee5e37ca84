"""Compiles one file in the project's own Python, which may be old. Nothing in the file is run."""

import os
import re
import sys

TOP_LEVEL_AWAIT = 0x2000 if sys.version_info >= (3, 8) else 0


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def required_version(source: bytes) -> "tuple[int, int]":
    """Return the least version that the script, or the nearest project above it, asks for."""
    texts = [source]
    folder = os.getcwd()
    while folder.startswith(os.environ["CHECKOUT"]):
        manifest = os.path.join(folder, "pyproject.toml")
        if os.path.isfile(manifest):
            texts.append(read(manifest))
        folder = os.path.dirname(folder)
    found = re.search(b"(?m)^(?:# )?requires-python *= *.[>~=]= *3[.]([0-9]+)", b"\n".join(texts))
    return (3, int(found.group(1))) if found else (0, 0)


def main(path: str) -> None:
    source = read(path)
    try:
        compile(source, path, "exec", TOP_LEVEL_AWAIT, True)
    except (SyntaxError, ValueError) as error:
        message = getattr(error, "msg", str(error))
        is_too_old = sys.version_info < required_version(source) and not isinstance(error, IndentationError)
        if is_too_old or "unknown encoding" in message:  # A package may bring that encoding.
            sys.exit("This Python cannot tell.")
        sys.exit(f"line {getattr(error, 'lineno', None) or 1}: {message}")


if __name__ == "__main__":
    main(sys.argv[1])
