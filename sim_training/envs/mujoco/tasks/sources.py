"""The files that a user's task is made of, by which a run tells that it was edited."""

import ast
import hashlib
import os
import re
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from sim_training.envs.mujoco.task import Task

_NOT_THE_USERS = (
    *(Path(__file__).resolve().parents[4] / name for name in ("mvmwm_core", "sim_training")),
    *(Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib")),
)
_MJCF_NAME = re.compile(rb"""["']([\w ./-]+\.(?:xml|mjcf|urdf))["']""")
_TEXT = (".py", ".xml", ".mjcf", ".urdf", ".obj", ".yaml", ".yml", ".json", ".toml", ".csv", ".txt")

_reads: defaultdict[str, set[str]] = defaultdict(set)
_reading: list[str] = []


@contextmanager
def noting_reads(module: str) -> Iterator[None]:
    """What Python opens for reading meanwhile, imports included, counts as this module's."""
    if not _reads:
        sys.addaudithook(_note)
    _reads.setdefault(module, set())
    _reading.append(module)
    try:
        yield
    finally:
        _reading.pop()


def task_files(task: str, kind: type[Task]) -> dict[str, str]:
    """Return checksums by file name. Our own tasks have none."""
    return {name: _checksum(path) for name, path in _files(task, kind).items()}


def edited_files(task: str, kind: type[Task], recorded: Mapping[str, str]) -> list[str]:
    """List the `task_files` that have changed. One that is gone was a temporary one, or else the
    task would not load."""
    files, home = _files(task, kind), _home(task.partition(":")[0])
    paths = {name: files.get(name, home / name) for name in recorded}
    return [n for n, path in paths.items() if path.is_file() and _checksum(path) != recorded[n]]


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if _reading and event == "open":
        name, _, flags = arguments
        if not isinstance(name, int) and not flags & (os.O_WRONLY | os.O_RDWR):
            _reads[_reading[-1]].add(os.path.abspath(os.fsdecode(name)))


def _files(task: str, kind: type[Task]) -> dict[str, Path]:
    """Find the task's files, by names that stay the same when its folder moves."""
    module, own, _ = task.partition(":")
    if not own:
        return {}
    home = _home(module)
    modules = {sys.modules[name].__dict__.get("__file__") for name in _modules(module, kind)}
    read = {_source(name).resolve() for name in _reads[module] | modules if name}
    files = {path for path in read if _is_users(path, home)} | {_file_of(module)}
    files |= _read_by_mujoco(files, kind(None).assets)
    return {
        path.relative_to(home).as_posix() if path.is_relative_to(home) else path.name: path
        for path in sorted(files)
    }


def _modules(module: str, kind: type[Task]) -> set[str]:
    """Name the modules that the task uses, which another task may have imported first."""
    members = *vars(sys.modules[module]).values(), *kind.__mro__
    names = (getattr(m, "__module__", None) or getattr(m, "__name__", None) for m in members)
    return {name for name in names if name in sys.modules}


def _read_by_mujoco(files: set[Path], assets: list[Path]) -> set[Path]:
    """Find meshes, textures and the MJCF files that `files` name. Python opens none of them."""
    found, waiting = set[Path](), [path for path in files if path.suffix in _TEXT]
    while waiting:
        for name in map(os.fsdecode, _MJCF_NAME.findall((file := waiting.pop()).read_bytes())):
            named = _existing([Path(name), file.parent / name]) - found
            found, waiting = found | named, [*waiting, *named]
    # The assets of an attached model are named from its own folder, or its `meshdir`.
    folders = {folder for file in found for folder in (file.parent, *file.parent.glob("*/"))}
    return found | _existing([folder / name for folder in (Path(), *folders) for name in assets])


def _existing(paths: list[Path]) -> set[Path]:
    return {path.resolve() for path in paths if path.is_file()}


def _file_of(module: str) -> Path:
    return Path(str(sys.modules[module].__file__)).resolve()


def _home(module: str) -> Path:
    """Find the folder that it is imported from, or an installed package's own folder."""
    file = _file_of(module)
    root = file.parents[module.count(".") + (file.stem == "__init__")]
    package = root / module.partition(".")[0]
    return package if root.name.endswith("-packages") and package.is_dir() else root


def _is_users(path: Path, home: Path) -> bool:
    """A library's or a cache's file is not the user's, even where the task's folder holds it."""
    if not (path.is_relative_to(home) and path.is_file()):
        return False
    parts = path.relative_to(home).parts
    if any(part.startswith(".") or part.endswith("-packages") for part in parts):
        return False
    return not any(path.is_relative_to(f) and f not in home.parents for f in _NOT_THE_USERS)


def _source(name: str) -> Path:
    return Path(source_from_cache(name) if Path(name).match("__pycache__/*.pyc") else name)


def _checksum(path: Path) -> str:
    """Line endings make no difference, nor do Python's comments, docstrings and layout."""
    data = path.read_bytes()
    if path.suffix == ".py":
        data = _code(data)
    elif path.suffix in _TEXT:
        data = data.removeprefix("\N{BOM}".encode()).replace(b"\r\n", b"\n").rstrip()
    return hashlib.sha256(data).hexdigest()


def _code(source: bytes) -> bytes:
    try:
        return ast.unparse(_WithoutDocstrings().visit(ast.parse(source))).encode()
    except SyntaxError:
        return source


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node
