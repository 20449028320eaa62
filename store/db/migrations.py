"""Append-only schema migrations: the numbered files of schema/. A released one is never edited."""

from importlib import resources

import apsw

from reflectd.config.errors import ReflectdError

APPLICATION_ID = int.from_bytes(b"rfld")


def _scripts() -> list[str]:
    folder = resources.files("reflectd.store") / "schema"
    files = sorted((file for file in folder.iterdir() if file.name.endswith(".sql")), key=lambda file: file.name)
    return [file.read_text(encoding="utf-8") for file in files]


SCRIPTS = _scripts()


def check_ownership(connection: apsw.Connection) -> int:
    """The schema version, 0 for an empty file. Refuses what this release must not write to."""
    version: int = connection.pragma("user_version")
    application = connection.pragma("application_id")
    if not application and not connection.execute("SELECT 1 FROM sqlite_schema").fetchall():
        return 0
    if application != APPLICATION_ID:
        raise ReflectdError(
            f"{connection.filename} is not a reflectd database, so it was left untouched. Name another file."
        )
    if version > len(SCRIPTS):
        raise ReflectdError(
            f"{connection.filename} has format {version} and this reflectd reads up to {len(SCRIPTS)}, "
            "so it was left untouched. Upgrade reflectd."
        )
    return version


def is_current(connection: apsw.Connection) -> bool:
    return check_ownership(connection) == len(SCRIPTS)


def migrate(connection: apsw.Connection, version: int) -> None:
    for number, script in enumerate(SCRIPTS[version:], version + 1):
        with connection:
            connection.execute(script).fetchall()
            connection.pragma("application_id", APPLICATION_ID)
            connection.pragma("user_version", number)
