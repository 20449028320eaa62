from pathlib import Path

import pytest

from reflectd.daemon.maintenance.backups import Backups, automatic_backups
from reflectd.daemon.maintenance.health_checks import file_system
from reflectd.store.model.drafts import Draft
from tests.support.stores import new_store


async def test_the_five_latest_backups_are_kept_whatever_the_clock_said(tmp_path):
    store = new_store(path=tmp_path / "reflectd.db")
    store.upserter.learn(Draft("Use pnpm"))
    backups = Backups(store, tmp_path / "backups")
    for days in (365, -365, 1, 1, 1, 1, 1):
        store.clock.advance(days=days)
        await backups.daily()
    assert [int(path.name[:6]) for path in automatic_backups(tmp_path / "backups")] == [7, 6, 5, 4, 3]


async def test_a_persons_backups_in_the_same_folder_are_neither_counted_nor_removed(tmp_path):
    store = new_store(path=tmp_path / "reflectd.db")
    store.upserter.learn(Draft("Use pnpm"))
    backups = Backups(store, tmp_path)
    own = [tmp_path / name for name in ("2026-03-24.db", "0-before-upgrade.db", "9th-try.db")]
    for path in own:
        await backups.write(path)
    for _ in range(6):
        await backups.daily()
    assert [int(path.name[:6]) for path in automatic_backups(tmp_path)] == [6, 5, 4, 3, 2]
    assert all(path.exists() for path in own)


@pytest.mark.parametrize(
    ("mounts", "kind"),
    [
        ("/dev/sda on / type ext4 (rw)\nnas:/home on /home/my files type nfs4 (rw)\n", "nfs4"),
        ("/dev/disk3 on / (apfs, local)\n//me@nas/share on /home/my files (smbfs, nodev)\n", "smbfs"),
        ("/dev/sda on / type ext4 (rw)\nnas:/x on /home/my type nfs (rw)\n", "ext4"),
    ],
)
def test_the_file_system_is_that_of_the_nearest_mount(mounts, kind):
    assert file_system(Path("/home/my files/reflectd"), mounts) == kind
