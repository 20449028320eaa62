"""The parts of `doctor` that open the store directly, without a daemon."""

from contextlib import closing

from reflectd.config.checks import CheckResult
from reflectd.config.lock import holding
from reflectd.config.paths import Paths, make_private
from reflectd.config.replies.status import FindingJson
from reflectd.config.settings import LoadedSettings
from reflectd.daemon.maintenance.health_checks import check_files, check_policy, check_secrets
from reflectd.store import secret_scan
from reflectd.store.db import migrations
from reflectd.store.db.database import Database
from reflectd.store.log.identity import Identity
from reflectd.store.log.policy import read_policy
from reflectd.store.store import Store


def examine(paths: Paths, loaded: LoadedSettings) -> list[FindingJson]:
    """Run the checks. This changes nothing, so a daemon may be running."""
    database = paths.database(loaded.settings.core.lessons_db)
    findings = check_files(paths, database)
    if database.exists() and findings[0].ok:
        with closing(Database.open_reader(database)) as reader:
            if migrations.is_current(reader.connection):
                findings += check_policy(loaded, read_policy(reader)) + check_secrets(reader)
            else:
                what = "The database is still in an earlier release's format, so its contents were not checked."
                findings.append(CheckResult("database", False, what, "Run `reflectd up`, which upgrades it."))
    return [each.as_json() for each in findings]


def rebuild(paths: Paths, loaded: LoadedSettings) -> int:
    """Recreate the projections while no daemon runs. Returns the number of lessons."""
    make_private(paths.data)
    with holding(paths.lock):
        database = paths.database(loaded.settings.core.lessons_db)
        with closing(Store.open(database, Identity.load_or_create(paths.key))) as store:
            store.projection.rebuild()
            secret_scan.redact_again(store.database, secret_scan.local_texts_with_secrets(store.database))
            return sum(store.lessons.counts().values())
