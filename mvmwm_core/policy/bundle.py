"""A policy bundle: a folder of ONNX networks and reference frames, described by `policy.json`."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import msgspec

from mvmwm_core.errors import BundleError, too_new
from mvmwm_core.files import PARTIAL, check_writable, write_whole
from mvmwm_core.policy.manifest import (
    AnyManifest,
    GameActions,
    GameManifest,
    Manifest,
    networks_of,
)
from mvmwm_core.video import Picture, decode_png

FORMAT_VERSION = 1
MANIFEST = "policy.json"
AGENT = "agent.safetensors"
"""This file has all networks, for training to start from."""
SHIPPED = Path(__file__).with_name("bundles")
_FILE_ENDINGS = (".onnx", ".pt", ".pth", ".safetensors", ".json", ".zip", ".tar", ".gz", ".tgz")


class _Heading(msgspec.Struct):
    format_version: int
    action_kind: str = ""
    checksums: dict[str, object] = {}


@dataclass(frozen=True)
class Bundle:
    manifest: AnyManifest
    files: dict[str, bytes]

    @classmethod
    def load(cls, name: str | Path) -> "Bundle":
        """Load a shipped policy by name, or a bundle's folder, and check its checksums."""
        folder = find(name)
        manifest = _read_manifest(folder)
        files = {}
        for file in dict.fromkeys([*networks_of(manifest), *manifest.checksums]):
            if not (folder / file).is_file():
                raise BundleError(f"the bundle {folder} is incomplete: {file} is missing")
            files[file] = (folder / file).read_bytes()
            if _checksum(files[file]) != manifest.checksums.get(file):
                raise BundleError(
                    f"the bundle {folder} is damaged: {file} does not match its checksum; "
                    "copy or export it again"
                )
        return cls(manifest, files)

    @property
    def fingerprint(self) -> str:
        """This tells policies apart, whatever their folders are called."""
        return _checksum(b"".join(self.files[name] for name in networks_of(self.manifest)))[:12]

    def references(self) -> list[Picture]:
        """Return first frames of episodes in simulation, each with its cameras side by side."""
        return [decode_png(data) for name, data in self.files.items() if name.endswith(".png")]

    def save(self, folder: Path) -> None:
        """Write the bundle beside `folder`, then move it there; only a bundle is replaced."""
        check_replaceable(folder)
        folder = folder.resolve()
        checksums = {name: _checksum(data) for name, data in self.files.items()}
        manifest = msgspec.json.encode(msgspec.structs.replace(self.manifest, checksums=checksums))
        # A fixed name, so that what a killed export left is cleared by the next.
        scratch = folder.with_name(f".{folder.name}{PARTIAL}")
        new, old = scratch / "new", scratch / "old"

        def clear() -> None:
            if old.exists() and not folder.exists():
                old.rename(folder)
            shutil.rmtree(scratch, ignore_errors=True)

        clear()
        try:
            new.mkdir(parents=True)
            for name, data in {**self.files, MANIFEST: msgspec.json.format(manifest)}.items():
                write_whole(new / name, data)
            if folder.exists():
                folder.rename(old)
            new.rename(folder)
        finally:
            clear()


def find(name: str | Path) -> Path:
    """A bare name means the shipped policy if there is one; `./name` means the folder."""
    shipped = sorted(path.parent.name for path in SHIPPED.glob(f"*/{MANIFEST}"))
    if name in shipped:
        return SHIPPED / name
    folder = Path(name).expanduser()
    if not folder.is_dir():
        raise BundleError(f"{name} is neither a folder nor a shipped policy ({', '.join(shipped)})")
    return folder


def check_replaceable(folder: Path) -> None:
    """Check that a bundle can go there, and would replace only what another's manifest lists."""
    check_writable(folder.resolve().parent)
    if not folder.exists():
        if folder.suffix.lower() in _FILE_ENDINGS:
            raise BundleError(f"a bundle is a folder, not a {folder.suffix} file; rename {folder}")
        return
    if not folder.is_dir():
        raise BundleError(f"{folder} is a file, not a folder")
    try:
        listed = _heading((folder / MANIFEST).read_text(encoding="utf-8-sig")).checksums
    except (FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
        listed = {}
    ours = {MANIFEST, *listed} if listed else set()
    if others := sorted(path.name for path in folder.iterdir() if path.name not in ours):
        raise BundleError(
            f"{folder} holds {others[0]}, which is no part of a bundle; choose another"
        )


def _heading(text: str) -> _Heading:
    return msgspec.json.decode(text, type=_Heading)


def _read_manifest(folder: Path) -> AnyManifest:
    path = folder / MANIFEST
    if not path.is_file():
        inner = folder / "policy"
        hint = f"; this run's bundle is {inner}" if (inner / MANIFEST).is_file() else ""
        raise BundleError(f"{folder} is not a whole bundle: {MANIFEST} is missing{hint}")
    try:
        text = path.read_text(encoding="utf-8-sig")
        heading = _heading(text)
        if (found := heading.format_version) > FORMAT_VERSION:
            raise BundleError(too_new(f"the bundle {folder}", found, FORMAT_VERSION))
        if heading.action_kind in get_args(GameActions):
            return msgspec.json.decode(text, type=GameManifest)
        return msgspec.json.decode(text, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BundleError(f"the bundle {folder} is damaged: {MANIFEST}: {error}") from error


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
