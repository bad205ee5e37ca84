"""Imported by every Python that the test command starts. Waits for unittest, and hides no other sitecustomize."""

import os
import sys
from importlib import import_module, machinery


class _AwaitUnittest:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "unittest.main":  # the rest of the package is there by now
            import_module("dietrich_unittest").watch(import_module("unittest.runner").TextTestRunner)


def _run_the_hidden_one() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    spec = machinery.PathFinder.find_spec(__name__, [path for path in sys.path if os.path.abspath(path) != here])
    if spec and spec.loader:
        module = import_module("importlib.util").module_from_spec(spec)
        spec.loader.exec_module(module)


if "DIETRICH_REPORTS" in os.environ:
    sys.meta_path.insert(0, _AwaitUnittest())
_run_the_hidden_one()
