"""A project's folder as a bundle, without what is ignored, secret or of no use to a task."""

import hashlib
import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec

from tradewind.local.git import git
from tradewind.sdk import bundles
from tradewind.sdk.trees import CannotStore
from tradewind.wording import in_units

_NEVER = GitIgnoreSpec.from_lines(
    [
        *(".git", ".hg", ".tradewind", "__pycache__", "node_modules", ".*_cache", ".DS_Store", ".*.sw?", "*~"),
        *(".env", ".env.*", "*.env", ".envrc", ".netrc", ".pgpass", ".pypirc", ".npmrc", ".git-credentials"),
        *(".ssh", ".aws", ".kube", ".docker", "kubeconfig", "*.p12", "*.pfx", "*.jks", "*.keytab", "fernet.key"),
        *(".databrickscfg", ".dbt", ".azure", ".s3cfg", ".boto", "secrets.toml", "*.tfstate", "*.tfstate.*"),
    ]
)
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\s|\\[rn])+[\w+/:-]{9}|PuTTY-User-Key-File")
_RESOURCE = re.compile(rb"""apiVersion["']?\s*:\s*["']?tradewind\.dev/""")
_SECRET = re.compile(rb"""\bkind["']?\s*:\s*["']?Secret\b""")
_START_SIZE = 2**16
Rules = tuple[tuple[Path, GitIgnoreSpec], ...]  # of each .gitignore, with its folder; the innermost first


@dataclass(frozen=True, slots=True)
class Bundle:
    data: bytes
    digests: dict[str, str]  # by file
    keys: list[str]  # files that are left out for holding a private key or a Secret

    def digest_without(self, name: str) -> str:
        others = [each for each in self.digests.items() if each[0] != name]
        return hashlib.sha256(repr(others).encode(errors="replace")).hexdigest()[:16]


def bundle_of(root: Path) -> Bundle:
    """Raises `CannotStore` or `OSError`."""
    root, sizes, keys, total = root.resolve(), dict[str, int](), [], 0
    for file in _files(root, _rules_above(root)):
        name = str(file.relative_to(root))
        if not file.resolve().is_relative_to(root) or file.is_dir():
            raise CannotStore(f"{name} is a link to a folder or out of the project; copy it, or add it to .gitignore")
        if not file.is_file() or _NEVER.match_file(file.resolve().relative_to(root)):
            continue
        with file.open("rb") as stream:
            start = stream.read(_START_SIZE)
        is_manifest = b"apiVersion" in start and not {".yaml", ".yml", ".json"}.isdisjoint(file.suffixes)
        if _PRIVATE_KEY.search(start) or (is_manifest and _SECRET.search(start)):
            keys.append(name)
        elif not (is_manifest and _RESOURCE.search(start)):  # an edit to a DAG is no edit to the code
            sizes[name] = file.stat().st_size
            total += sizes[name] + len(name) + 32  # with its line in the index
        if total > bundles.BUNDLE_LIMIT - _START_SIZE or len(sizes) > bundles.BUNDLE_FILES:
            largest = max(sizes, key=sizes.__getitem__)
            limit = f"it is past a bundle's limit of 64 MiB and {bundles.BUNDLE_FILES:,} files at {name}"
            raise CannotStore(f"{limit}, and {largest} has {in_units(sizes[largest])}; add data to .gitignore")
    bundles.write(packed := io.BytesIO(), root, list(sizes))
    digests = {name: hashlib.sha256((root / name).read_bytes()).hexdigest() for name in sizes}
    return Bundle(packed.getvalue(), digests, keys)


def _files(folder: Path, rules: Rules) -> Iterator[Path]:
    rules = _rules_of(folder / ".gitignore", folder) + rules
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        path, is_folder = Path(entry.path), entry.is_dir(follow_symlinks=False)
        is_environment = entry.is_dir() and any(
            (path / mark).exists() for mark in ("pyvenv.cfg", "conda-meta", "up.lock")
        )
        if not (is_environment or _NEVER.match_file(entry.name) or _is_ignored(path, is_folder, rules)):
            yield from _files(path, rules) if is_folder else [path]


def _is_ignored(path: Path, is_folder: bool, rules: Rules) -> bool:
    verdicts = (spec.check_file(str(path.relative_to(folder)) + "/" * is_folder).include for folder, spec in rules)
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _rules_above(root: Path) -> Rules:
    """Up to the top of its repository, and then the clone's own and the user's."""
    places = [root, *root.parents]
    top = next((index for index, place in enumerate(places) if (place / ".git").exists()), 0)
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    of_clone = git(root, "rev-parse", "--git-path", "info/exclude")
    of_user = git(root, "config", "--path", "core.excludesFile") or usual
    files = [(place / ".gitignore", place) for place in places[1 : top + 1]]
    files += [(root / file, places[top]) for file in (of_clone, of_user)]
    return tuple(rule for file, folder in files for rule in _rules_of(file, folder))


def _rules_of(file: Path, folder: Path) -> Rules:
    if not file.is_file():
        return ()
    return ((folder, GitIgnoreSpec.from_lines(file.read_text("utf-8-sig", "replace").splitlines())),)
