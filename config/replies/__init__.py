"""The JSON that the daemon sends to commands and the dashboard, as TypedDicts.

The daemon's operations return these types. Commands import them only under `TYPE_CHECKING`, so they add nothing to
start-up time. `reflectd.config.routes` says which route gives which. Times are ISO 8601 strings in UTC.

The keys are public: `--json` prints them, so they may be added to but not renamed.
"""
