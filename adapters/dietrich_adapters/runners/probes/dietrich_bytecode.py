"""Keeps compiled code between runs, outside the checkout.

Python's own .pyc files go by size and time, so they may be stale after a quick change of trees. These go by content.
"""

import marshal
import os
import sys
from importlib import machinery, util
from typing import Any

_FOLDER = os.environ.get("DIETRICH_BYTECODE", "")
_FILES = machinery.SourceFileLoader("", "")  # it reads and writes past a test's fake open()


def _kept(name: object, source: bytes, compile_it: Any) -> Any:
    """One file for each name, so the folder does not grow with the edits."""
    name = ascii((name, sys.version, sys.flags.optimize)).encode()
    path, stamp = _FOLDER + "/" + util.source_hash(name).hex(), util.source_hash(name + source)
    try:
        data = _FILES.get_data(path)
        if data.startswith(stamp):
            return marshal.loads(data[len(stamp) :])
    except (OSError, EOFError, ValueError, TypeError):
        pass
    code = compile_it()
    _FILES.set_data(path, stamp + marshal.dumps(code))
    return code


def keep_modules() -> None:
    loader: Any = machinery.SourceFileLoader
    plain = loader.source_to_code

    def source_to_code(self: Any, data: Any, path: Any, *rest: Any, **options: Any) -> Any:
        if type(self) is not loader or not isinstance(data, bytes):  # another loader may do more than compile
            return plain(self, data, path, *rest, **options)
        return _kept((path, rest, options), data, lambda: plain(self, data, path, *rest, **options))

    if _FOLDER and hasattr(util, "source_hash"):
        loader.source_to_code = source_to_code


def keep_rewritten_tests() -> None:
    """pytest compiles test files itself, to explain their assertions."""
    rewrite: Any = sys.modules.get("_pytest.assertion.rewrite")
    plain: Any = getattr(rewrite, "_rewrite_test", None)

    def rewrite_test(file: Any, config: Any) -> Any:
        if not sys.dont_write_bytecode:
            return plain(file, config)
        name = (str(file), rewrite.PYC_TAIL, config.getini("enable_assertion_pass_hook"))
        return None, _kept(name, _FILES.get_data(str(file)), lambda: plain(file, config)[1])  # None: for its .pyc

    # Only the function that we know: not another pytest's, and not one that a plugin has put there.
    known = plain and plain.__module__ == rewrite.__name__ and plain.__code__.co_varnames[:2] == ("fn", "config")
    if _FOLDER and known and hasattr(rewrite, "PYC_TAIL"):
        rewrite._rewrite_test = rewrite_test
