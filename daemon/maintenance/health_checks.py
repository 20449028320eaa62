"""`doctor`'s checks of this device's own files, which need no daemon, and its `--rebuild` inside a running one."""

import asyncio
import os
import re
import shutil
import stat
import subprocess
from contextlib import closing
from pathlib import Path

from reflectd.config.checks import CheckResult
from reflectd.config.errors import ReflectdError
from reflectd.config.paths import Paths
from reflectd.config.policy import Policy
from reflectd.config.settings import LoadedSettings
from reflectd.store import secret_scan
from reflectd.store.db.database import DamagedDatabase, Database, check_writable
from reflectd.store.log.identity import Identity
from reflectd.store.store import Store

MIN_FREE_BYTES = 100 << 20
NETWORK_FILE_SYSTEMS = re.compile(
    r"nfs\d?|cifs|smb\w*|afs|afpfs|9p|ceph|lustre|webdav|(fuse\.)?(sshfs|glusterfs|rclone)"
)

# A line of mount(8): "SOURCE on PATH type KIND (options)" on Linux, "SOURCE on PATH (KIND, options)" on macOS.
_MOUNT = re.compile(r".*? on (?P<path>/.*?) (?:type (?P<linux>\S+) \(|\((?P<macos>[^,)]+))")


def check_files(paths: Paths, database: Path) -> list[CheckResult]:
    """Check the database, the key, permissions and the disk. Reads the whole database, so call it from a thread."""
    return [_integrity(database), *_key(paths.key), _permissions(paths, database), _disk(database, _mounts())]


def check_policy(loaded: LoadedSettings, policy: Policy) -> list[CheckResult]:
    return [
        CheckResult(
            "policy",
            False,
            f"{key} is {value} in {loaded.file} but {getattr(policy, key)} on all devices.",
            f"Run `reflectd policy set {key} {value}`, or change the file.",
        )
        for key, value in loaded.policy.items()
        if value != getattr(policy, key)
    ]


def check_secrets(database: Database) -> list[CheckResult]:
    findings = []
    if lessons := secret_scan.lessons_with_secrets(database):
        findings.append(
            CheckResult(
                "secrets",
                False,
                f"Lessons with a secret in their text, evidence or earlier wording: {len(lessons):,}.",
                f"`reflectd forget {' '.join(lessons)}` erases them on every machine. "
                "Then change the secrets, and delete your own exports and backups.",
            )
        )
    if local := secret_scan.local_texts_with_secrets(database):
        what = f"Digests of conversations, or error messages, with a secret: {len(local):,}."
        findings.append(
            CheckResult("secrets", False, what, "`reflectd doctor --rebuild` erases the secrets from them.")
        )
    return findings or [CheckResult("secrets", True, "Redaction finds none in the stored text.")]


def _integrity(path: Path) -> CheckResult:
    if not path.exists():
        return CheckResult("database", True, f"{path} will be created by `reflectd up`.")
    try:
        check_writable(path)
        reader = Database.open_reader(path)
    except ReflectdError as error:
        return CheckResult("database", False, str(error))
    try:
        damage = reader.damage()
    finally:
        reader.close()
    if damage:
        return CheckResult("database", False, str(DamagedDatabase.at(path, damage)))
    return CheckResult("database", True, f"{path} is sound.")


def _key(path: Path) -> list[CheckResult]:
    try:
        if path.exists():
            Identity.load_or_create(path)
    except ReflectdError as error:
        return [CheckResult("key", False, str(error))]
    return []


def _permissions(paths: Paths, database: Path) -> CheckResult:
    wanted = {paths.socket.parent: 0o700, paths.key: 0o600, database: 0o600}
    for path, mode in wanted.items():
        if not path.exists():
            continue
        status = path.stat()
        if status.st_uid != os.getuid():
            return CheckResult(
                "permissions", False, f"{path} belongs to another user.", f"Run `sudo chown $USER {path}`."
            )
        if (actual := stat.S_IMODE(status.st_mode)) != mode:
            return CheckResult("permissions", False, f"{path} has mode {actual:o}.", f"Run `chmod {mode:o} {path}`.")
    return CheckResult("permissions", True, "Only you can read the key, the database and the socket.")


def _mounts() -> str:
    try:
        return subprocess.run(["mount"], capture_output=True, text=True, errors="replace", timeout=5).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""


def file_system(path: Path, mounts: str) -> str | None:
    """The kind of file system that holds `path`, given what mount(8) prints."""
    found = {Path(line["path"]): line["linux"] or line["macos"] for line in _MOUNT.finditer(mounts)}
    return next((found[parent] for parent in (path, *path.parents) if parent in found), None)


def _disk(database: Path, mounts: str) -> CheckResult:
    folder = next(parent for parent in database.resolve().parents if parent.exists())
    kind = file_system(folder, mounts)
    if kind and NETWORK_FILE_SYSTEMS.fullmatch(kind):
        what = f"The database is on a network file system ({kind}), where SQLite's locks cannot be trusted."
        return CheckResult(
            "disk", False, what, "Set REFLECTD_HOME to a local directory, and pair the machines instead."
        )
    free = shutil.disk_usage(folder).free
    if free < MIN_FREE_BYTES:
        return CheckResult("disk", False, f"Only {free / 1e6:.0f} MB are free at {folder}.", "Free some space.")
    return CheckResult("disk", True, f"{free / 1e9:.1f} GB are free on {kind or 'a file system of unknown kind'}.")


async def rebuild(store: Store) -> int:
    """Recreate the projections from the record log, and redact local text again. Returns the number of lessons."""
    store.projection.rebuild()
    with closing(Database.open_reader(store.database.path)) as reader:
        places = await asyncio.to_thread(secret_scan.local_texts_with_secrets, reader)
    secret_scan.redact_again(store.database, places)
    return sum(store.lessons.counts().values())
