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

-- Format 1 found no sightings in the history that it read, and took each address of a repository for a project.
INSERT INTO memo SELECT 'reading.is_outdated', 'true' WHERE EXISTS (SELECT 1 FROM seen_turns);
INSERT INTO memo SELECT 'directories.is_outdated', 'true' WHERE EXISTS (SELECT 1 FROM directories);
-- It also kept, but did not project, the keys that newer peers sent, and it lacks some of the projections below.
INSERT INTO memo SELECT 'projection.is_outdated', 'true' WHERE EXISTS (SELECT 1 FROM records);

-- Format 1 believed a transcript's date, however far ahead it lay. Its sources' dates were then those of the reading.
DELETE FROM statements WHERE at > unixepoch() + 86400;

-- The texts of forgotten lessons, until the episodes and errors that quote them have been found and deleted.
CREATE TABLE erased_texts (id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL) STRICT;

-- A projection: each project by a hash of its name that ignores case.
CREATE TABLE project_names (project TEXT PRIMARY KEY, key TEXT NOT NULL) STRICT, WITHOUT ROWID;
CREATE INDEX project_names_by_key ON project_names (key);
CREATE INDEX aliases_by_canonical ON aliases (canonical);
CREATE INDEX carried_by_lesson ON carried (lesson);

-- The person wrote, said or pinned it.
ALTER TABLE lessons ADD COLUMN is_stated INTEGER NOT NULL DEFAULT false;
CREATE INDEX lessons_stated ON lessons (project, strength DESC, created DESC, id)
WHERE is_stated AND status IN ('active', 'core');
CREATE INDEX lessons_in_turn ON lessons (project, number) WHERE status = 'active' AND NOT is_stated;

-- Each time that a conversation was given a lesson, and why.
CREATE TABLE delivery_log (
    at REAL NOT NULL,
    conversation TEXT NOT NULL,
    project TEXT NOT NULL,
    route TEXT NOT NULL,
    lesson TEXT NOT NULL,
    score REAL,
    trigger TEXT
) STRICT;
CREATE INDEX delivery_log_by_conversation ON delivery_log (conversation, lesson);
CREATE INDEX delivery_log_triggered ON delivery_log (lesson) WHERE trigger IS NOT NULL;

-- A trigger stops a conversation once. The stops that one command met have the same time.
CREATE TABLE stops (
    conversation TEXT NOT NULL,
    lesson TEXT NOT NULL,
    trigger TEXT NOT NULL,
    command TEXT NOT NULL,
    at REAL NOT NULL,
    outcome TEXT,  -- heeded or overridden, once that is known
    project TEXT NOT NULL,
    PRIMARY KEY (conversation, lesson, trigger)
) STRICT, WITHOUT ROWID;
CREATE INDEX stops_by_lesson ON stops (lesson, trigger);

-- The conversations that made a lesson's mistake although they had been given it.
CREATE TABLE recurrences (
    conversation TEXT NOT NULL,
    lesson TEXT NOT NULL,
    at REAL NOT NULL,
    project TEXT NOT NULL,
    PRIMARY KEY (conversation, lesson)
) STRICT, WITHOUT ROWID;

-- How commands have fared. The program, each feature and the failure are short hashes.
CREATE TABLE command_uses (
    project TEXT NOT NULL,
    program TEXT NOT NULL,
    at REAL NOT NULL,
    features TEXT NOT NULL,
    conversation TEXT NOT NULL,
    failure TEXT NOT NULL,  -- empty if it worked
    is_notable INTEGER NOT NULL,
    is_live INTEGER NOT NULL,
    PRIMARY KEY (project, program, at, features, conversation)
) STRICT, WITHOUT ROWID;

-- The log of local projects, which sync never reads, and its own ledger (a projection).
CREATE TABLE local_records (
    id BLOB NOT NULL UNIQUE,
    kind INTEGER NOT NULL,
    document BLOB NOT NULL,
    author BLOB NOT NULL,
    data BLOB NOT NULL
) STRICT;
CREATE INDEX local_records_by_document ON local_records (document, kind);
CREATE TABLE local_replaced (id BLOB NOT NULL, author BLOB NOT NULL, PRIMARY KEY (id, author)) STRICT, WITHOUT ROWID;
CREATE TABLE local_ledger (
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    at REAL NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (kind, subject)
) STRICT, WITHOUT ROWID;

CREATE VIEW both_logs AS SELECT * FROM records UNION ALL SELECT * FROM local_records;
CREATE VIEW both_ledgers AS SELECT * FROM ledger UNION ALL SELECT * FROM local_ledger;

-- It was created in the local log.
ALTER TABLE lessons ADD COLUMN is_local INTEGER NOT NULL DEFAULT false;
-- It holds only on one machine or operating system, or under a path of its repository.
ALTER TABLE lessons ADD COLUMN is_scoped INTEGER NOT NULL DEFAULT false;
ALTER TABLE lessons ADD COLUMN only_path TEXT;
CREATE INDEX lessons_by_path ON lessons (only_path) WHERE only_path IS NOT NULL;
