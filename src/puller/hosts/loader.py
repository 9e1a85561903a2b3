"""The body of puller._step: import the embedded modules, once a connection, and run one step.

The code is in the function's body rather than in a table, where a role that may write all data
could change what a superuser runs.
"""

import importlib
import importlib.util
import sys
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec
from typing import Any


class Embedded(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    def __init__(self, package: str, files: dict[str, str]) -> None:
        self._files = {f"{package}/{path}": text for path, text in files.items()}

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        found = self.get_filename(fullname) in self._files
        return importlib.util.spec_from_loader(fullname, self) if found else None

    def get_filename(self, fullname: str) -> str:
        path = fullname.replace(".", "/")
        return f"{path}/__init__.py" if f"{path}/__init__.py" in self._files else f"{path}.py"

    def get_data(self, path: str) -> bytes:
        return self._files[path].encode()


def load_host(package: str, files: dict[str, str], plpy: Any) -> Any:
    """`package` holds a hash of the files, so an upgrade takes effect in a live connection."""
    if package not in sys.modules:
        sys.meta_path.insert(0, Embedded(package, files))
    return importlib.import_module(f"{package}.hosts.plpy").Plpy(plpy)
