"""Every Python process of the test command imports this. It starts the recording of lines, and patches unittest."""

import os
import sys
from importlib import import_module, machinery


class _UnittestImportHook:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "unittest.main":  # The rest of the package has been imported by now.
            import_module("dietrich_unittest").watch(import_module("unittest.runner").TextTestRunner)


def _run_shadowed_sitecustomize() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    spec = machinery.PathFinder.find_spec(__name__, [path for path in sys.path if os.path.abspath(path) != here])
    if spec and spec.loader:
        module = import_module("importlib.util").module_from_spec(spec)
        spec.loader.exec_module(module)


if "DIETRICH_REPORTS" in os.environ:
    sys.meta_path.insert(0, _UnittestImportHook())
if "DIETRICH_LINES" in os.environ:
    import_module("dietrich_lines").start()
_run_shadowed_sitecustomize()
