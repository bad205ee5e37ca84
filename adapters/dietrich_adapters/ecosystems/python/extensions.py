"""Compiles a Python project's extension modules in the checkout, because the user's were built from other source."""

import posixpath
import re
from typing import NamedTuple

from dietrich_adapters.ecosystems.files import matcher
from dietrich_adapters.ecosystems.packages import Destination
from dietrich_adapters.ecosystems.python.interpreter import Interpreter
from dietrich_adapters.ecosystems.shell_lines import in_folder

_SETUPTOOLS = re.compile(r"ext_modules|cffi_modules|rust_extensions|cythonize|Extension\(")
_OTHER_BACKEND = re.compile(r"maturin|mesonpy|scikit[-_]build|ext-modules")
_is_source = matcher(
    "*.{c,cc,cpp,cxx,h,hh,hpp,hxx,pyx,pxd,pxi,rs,f,f90,m,s,S,i,in,inc} *build*.py "
    "setup.py pyproject.toml Cargo.{toml,lock} meson.build CMakeLists.txt"
)


class Build(NamedTuple):
    command: str
    sources: list[str]


def build(interpreter: Interpreter, destination: Destination, folder: str) -> Build | None:
    files = destination.new
    setup, pyproject = (posixpath.join(folder, name) for name in ("setup.py", "pyproject.toml"))
    texts = files.texts([setup, pyproject])
    if _SETUPTOOLS.search(texts.get(setup, "")):
        in_place = "python setup.py -q build_ext --inplace --force"
    elif _OTHER_BACKEND.search(texts.get(pyproject, "")):
        in_place = f"{interpreter.installer()} --no-deps --no-build-isolation -e ."
    else:
        return None
    # An environment often lacks what the build itself requires, or has it too old. An installer then fetches that.
    line = f"({in_place} || {interpreter.installer()} --no-deps -e .)"
    sources = list(filter(_is_source, files.below(folder)))
    return Build(in_folder(line, folder, destination.user.folder), sources)
