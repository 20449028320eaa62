-- What may recur, found in the episodes: failed commands, requests, rules, and prompts that may be a program's.
-- A conversation has one row for each thing, however often it came up there.
CREATE TABLE sightings (
    id INTEGER PRIMARY KEY,
    episode INTEGER NOT NULL,
    conversation TEXT NOT NULL,
    host TEXT NOT NULL,
    project TEXT NOT NULL,
    kind TEXT NOT NULL,
    signature INTEGER NOT NULL,  -- a hash, equal for the same thing in any conversation
    at REAL NOT NULL,
    rank REAL NOT NULL,  -- a later sighting in the same conversation replaces this one if it ranks higher
    detail TEXT NOT NULL,
    is_pending INTEGER NOT NULL,  -- until it has been compared with the others
    lesson TEXT,
    UNIQUE (conversation, kind, signature)
) STRICT;
CREATE INDEX sightings_by_signature ON sightings (signature, project, at);
CREATE INDEX sightings_by_episode ON sightings (episode);
CREATE INDEX sightings_by_lesson ON sightings (lesson) WHERE lesson IS NOT NULL;
CREATE INDEX sightings_pending ON sightings (at, id) WHERE is_pending;

-- Hashes of words and phrases, by which similar sightings are found.
CREATE TABLE sighting_keys (key INTEGER NOT NULL, sighting INTEGER NOT NULL, PRIMARY KEY (key, sighting))
STRICT, WITHOUT ROWID;
CREATE INDEX sighting_keys_by_sighting ON sighting_keys (sighting);

CREATE TRIGGER sightings_follow AFTER DELETE ON episodes BEGIN
    DELETE FROM sightings WHERE episode = old.id;
END;

CREATE TRIGGER sighting_keys_follow AFTER DELETE ON sightings BEGIN
    DELETE FROM sighting_keys WHERE sighting = old.id;
END;

-- An outdated episode gives way to the new ones when its conversation is read again.
ALTER TABLE episodes ADD COLUMN is_outdated INTEGER NOT NULL DEFAULT false;
CREATE INDEX episodes_outdated ON episodes (conversation, started_at) WHERE is_outdated;
CREATE INDEX episodes_by_project ON episodes (project, ended_at);

-- Conversations that a model had read up to this time before their episodes were replaced.
CREATE TABLE extracted_until (
    conversation TEXT NOT NULL,
    extractor TEXT NOT NULL,
    until REAL NOT NULL,
    PRIMARY KEY (conversation, extractor)
) STRICT, WITHOUT ROWID;

-- Format 1 found no sightings in the history that it read.
INSERT INTO memo SELECT 'reading.is_outdated', 'true' WHERE EXISTS (SELECT 1 FROM seen_turns);
-- It also kept, but did not project, the keys that newer peers sent.
INSERT INTO memo SELECT 'projection.is_outdated', 'true' WHERE (SELECT count(DISTINCT author) FROM records) > 1;

-- Format 1 believed a transcript's date, however far ahead it lay. Its sources' dates were then those of the reading.
DELETE FROM statements WHERE at > unixepoch() + 86400;

-- The texts of forgotten lessons, until the episodes and errors that quote them have been found and deleted.
CREATE TABLE erased_texts (id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL) STRICT;

-- A projection: each project by a hash of its name that ignores case.
CREATE TABLE project_names (project TEXT PRIMARY KEY, key TEXT NOT NULL) STRICT, WITHOUT ROWID;
CREATE INDEX project_names_by_key ON project_names (key);
CREATE INDEX aliases_by_canonical ON aliases (canonical);
CREATE INDEX carried_by_lesson ON carried (lesson);
INSERT INTO memo SELECT 'projection.lacks_names', 'true' WHERE EXISTS (SELECT 1 FROM ledger);
