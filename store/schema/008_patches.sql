-- Local. A record holds ids, paths and hashes; the text of a patch is in its workspace.
CREATE TABLE patches (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    record TEXT NOT NULL
) STRICT;
