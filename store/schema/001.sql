-- The record log.

CREATE TABLE records (
    id BLOB NOT NULL UNIQUE,
    kind INTEGER NOT NULL,
    document BLOB NOT NULL,
    author BLOB NOT NULL,
    data BLOB NOT NULL
) STRICT;
CREATE INDEX records_by_document ON records (document, kind);

-- Usage records that a sealed one stands for, with the first bytes of its author's id.
CREATE TABLE replaced (id BLOB NOT NULL, author BLOB NOT NULL, PRIMARY KEY (id, author)) STRICT, WITHOUT ROWID;

-- Projections, which `doctor --rebuild` recreates from the log.

CREATE TABLE lessons (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    -- From the lesson's own document.
    project TEXT,
    title_key TEXT NOT NULL,
    text_key TEXT NOT NULL,
    points_to TEXT,  -- the family that it was merged into or superseded by
    mark TEXT NOT NULL,
    clashing INTEGER NOT NULL,
    created REAL NOT NULL,
    born INTEGER NOT NULL,
    state TEXT NOT NULL,
    by_person INTEGER NOT NULL,
    touched INTEGER NOT NULL,
    -- From its neighbours.
    survivor TEXT NOT NULL,
    superseded_by TEXT,
    -- From the events and the policy, as of one UTC day; NULL when they must be worked out again.
    as_of INTEGER,
    strength REAL NOT NULL,
    status TEXT NOT NULL,
    last_day INTEGER  -- of its birth or its latest event, which may be in the future
) STRICT;
CREATE INDEX lessons_by_title ON lessons (title_key);
CREATE INDEX lessons_by_text ON lessons (text_key);
CREATE INDEX lessons_by_target ON lessons (points_to) WHERE points_to IS NOT NULL;
CREATE INDEX lessons_by_survivor ON lessons (survivor);
CREATE INDEX lessons_by_day ON lessons (as_of);
CREATE INDEX lessons_by_last_day ON lessons (last_day);
CREATE INDEX lessons_by_status ON lessons (status, project, strength DESC, created DESC, id);
CREATE INDEX lessons_by_strength ON lessons (strength DESC, id) WHERE status IN ('active', 'core');
CREATE INDEX lessons_marked ON lessons (mark) WHERE mark != '';
CREATE INDEX lessons_clashing ON lessons (number) WHERE clashing;

-- Apart from `lessons`, whose rows are rewritten every day.
CREATE TABLE lesson_content (number INTEGER PRIMARY KEY, content TEXT NOT NULL) STRICT;

CREATE VIRTUAL TABLE lesson_text USING fts5 (
    title, body, keywords, tokenize = 'porter unicode61 remove_diacritics 2'
);
-- Without this, deleted words stay in the index's pages.
INSERT INTO lesson_text (lesson_text, rank) VALUES ('secure-delete', 1);

-- Each entity that a lesson names (with neighbour ''), and each relation in both directions.
CREATE TABLE graph (
    entity TEXT NOT NULL,
    neighbour TEXT NOT NULL,
    lesson TEXT NOT NULL,
    PRIMARY KEY (entity, neighbour, lesson)
) STRICT, WITHOUT ROWID;

-- Purged generations whose events count for a later one.
CREATE TABLE carried (old TEXT NOT NULL, lesson TEXT NOT NULL, PRIMARY KEY (old, lesson)) STRICT, WITHOUT ROWID;

CREATE TABLE events (
    lesson BLOB NOT NULL,
    action INTEGER NOT NULL,
    conversation BLOB NOT NULL,
    day INTEGER NOT NULL,
    device BLOB NOT NULL,  -- the first bytes of its id
    project BLOB NOT NULL,  -- empty outside a project
    PRIMARY KEY (lesson, action, conversation)
) STRICT, WITHOUT ROWID;

-- The lessons that a conversation has taught (action 0).
CREATE INDEX events_by_teacher ON events (conversation) WHERE action = 0;

CREATE TABLE active_days (
    project TEXT NOT NULL,
    day INTEGER NOT NULL,
    device BLOB NOT NULL,
    PRIMARY KEY (project, day, device)
) STRICT, WITHOUT ROWID;
CREATE INDEX active_days_by_day ON active_days (day, device);

CREATE TABLE policy (key TEXT PRIMARY KEY, value ANY NOT NULL) STRICT, WITHOUT ROWID;

-- The ledger's keys. Each holds the latest of the values written to it.
CREATE TABLE ledger (
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    at REAL NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (kind, subject)
) STRICT, WITHOUT ROWID;

-- Only projects that were merged into another.
CREATE TABLE aliases (project TEXT PRIMARY KEY, canonical TEXT NOT NULL) STRICT, WITHOUT ROWID;

-- Local: never replicated, never rebuilt.

CREATE TABLE memo (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    job TEXT NOT NULL,
    started_at REAL NOT NULL,
    finished_at REAL,
    outcome TEXT NOT NULL,
    summary TEXT NOT NULL
) STRICT;
CREATE INDEX runs_by_job ON runs (job, id);

CREATE TABLE errors (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    at REAL NOT NULL,
    severity TEXT NOT NULL,
    source TEXT NOT NULL,
    kind TEXT NOT NULL,
    message TEXT NOT NULL,
    context TEXT NOT NULL,
    count INTEGER NOT NULL,
    acked INTEGER NOT NULL
) STRICT;

-- On how many separate days this device has seen a lesson archived, and when it had seen enough.
CREATE TABLE archived_sightings (
    lesson TEXT PRIMARY KEY,
    days INTEGER NOT NULL,
    last_day INTEGER NOT NULL,
    due_at REAL
) STRICT, WITHOUT ROWID;

-- Conversations in which this device saw a lesson that was then forgotten, and up to when.
CREATE TABLE erased_sources (conversation BLOB PRIMARY KEY, until REAL NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE episodes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation TEXT NOT NULL,  -- the one that its evidence is credited to
    conversation_key BLOB NOT NULL,
    host TEXT NOT NULL,
    project TEXT,
    started_at REAL NOT NULL,
    ended_at REAL NOT NULL,
    stored_at REAL NOT NULL,
    text TEXT NOT NULL
) STRICT;
CREATE INDEX episodes_by_conversation ON episodes (conversation_key);

-- History files in which nothing was left to read, as they were then.
CREATE TABLE sources (path TEXT PRIMARY KEY, stamp TEXT NOT NULL, is_history INTEGER NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE conversations (
    path TEXT NOT NULL,
    id TEXT NOT NULL,
    header BLOB NOT NULL,
    -- NULL until it has been read.
    stamp TEXT,
    bookmark BLOB,
    read_at REAL,
    PRIMARY KEY (path, id)
) STRICT;
CREATE INDEX conversations_by_id ON conversations (id);

-- Hashes of the turns that have been learned from, so that no copy of one counts again.
CREATE TABLE seen_turns (key INTEGER PRIMARY KEY) STRICT;

CREATE TABLE directories (directory TEXT PRIMARY KEY, project BLOB NOT NULL) STRICT, WITHOUT ROWID;

-- A lesson keeps one source for each conversation, which may have said it again later.
CREATE TABLE statements (lesson TEXT PRIMARY KEY, at REAL NOT NULL) STRICT, WITHOUT ROWID;

-- How far each extractor has come with each episode. An episode without a row is waiting.
CREATE TABLE episode_progress (
    episode INTEGER NOT NULL,
    extractor TEXT NOT NULL,
    read_chars INTEGER NOT NULL DEFAULT 0,
    part_chars INTEGER,  -- the most that one call may take, once the whole has proved too long
    failures INTEGER NOT NULL DEFAULT 0,
    stalls INTEGER NOT NULL DEFAULT 0,  -- calls that got no answer at all
    tried_at REAL,
    is_finished INTEGER NOT NULL DEFAULT false,
    is_reread INTEGER NOT NULL DEFAULT false,
    rescan_day INTEGER,
    PRIMARY KEY (episode, extractor)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER episode_progress_follows AFTER DELETE ON episodes BEGIN
    DELETE FROM episode_progress WHERE episode = old.id;
END;

-- What this device has asked of its model on each UTC day. A call in flight counts at its worst case.
CREATE TABLE spending (
    day INTEGER PRIMARY KEY,
    calls INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    tokens INTEGER NOT NULL
) STRICT;

-- Pairs that consolidation wants a person to look at. `lesson` is the one that would be retired.
CREATE TABLE suggestions (lesson TEXT PRIMARY KEY, other TEXT NOT NULL, kind TEXT NOT NULL) STRICT, WITHOUT ROWID;

-- The text of each lesson that consolidation has compared, and whether a model saw it.
CREATE TABLE consolidated (
    lesson TEXT PRIMARY KEY,
    text_key TEXT NOT NULL,
    by_model INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- One row for each row of `lessons`. The triggers keep it so, within the writer's transaction.
CREATE TABLE vectors (
    number INTEGER PRIMARY KEY,
    data BLOB  -- NULL until the lesson's present text has been embedded
) STRICT;
CREATE INDEX vectors_pending ON vectors (number) WHERE data IS NULL;

-- Counts the changes that alter what can be matched. A change of strength alone is not one.
CREATE TABLE match_revision (revision INTEGER NOT NULL) STRICT;
INSERT INTO match_revision VALUES (0);

CREATE TRIGGER lesson_added AFTER INSERT ON lessons BEGIN
    INSERT INTO vectors VALUES (new.number, NULL);
    UPDATE match_revision SET revision = revision + 1;
END;

CREATE TRIGGER lesson_removed AFTER DELETE ON lessons BEGIN
    DELETE FROM vectors WHERE number = old.number;
    UPDATE match_revision SET revision = revision + 1;
END;

CREATE TRIGGER lesson_reworded AFTER UPDATE OF text_key ON lessons WHEN new.text_key != old.text_key BEGIN
    UPDATE vectors SET data = NULL WHERE number = new.number;
    UPDATE match_revision SET revision = revision + 1;
END;

CREATE TRIGGER lesson_moved AFTER UPDATE OF project, status ON lessons
WHEN new.project IS NOT old.project OR new.status != old.status BEGIN
    UPDATE match_revision SET revision = revision + 1;
END;

-- What this device gave to which conversation.
CREATE TABLE deliveries (
    conversation TEXT NOT NULL,
    lesson TEXT NOT NULL,
    at REAL NOT NULL,
    in_context INTEGER NOT NULL,  -- until the conversation is compacted
    owes_reminder INTEGER,  -- NULL until it is read; then true until the one reminder has been given
    PRIMARY KEY (conversation, lesson)
) STRICT, WITHOUT ROWID;

-- Verdicts that came through MCP, and the conversation whose transcript turned out to hold each.
CREATE TABLE live_verdicts (
    lesson TEXT NOT NULL,
    action INTEGER NOT NULL,
    at REAL NOT NULL,
    conversation TEXT NOT NULL,
    claimed_by TEXT
) STRICT;
CREATE INDEX live_verdicts_by_lesson ON live_verdicts (lesson, action);

-- One row for each match, and for each block of notes that was injected.
CREATE TABLE recalls (
    at REAL NOT NULL,
    over_floor INTEGER,  -- NULL where nothing was matched against
    returned INTEGER NOT NULL,
    degraded INTEGER NOT NULL,
    characters INTEGER NOT NULL
) STRICT;

-- A patch's record holds ids, paths and hashes; the text of a patch is in its workspace.
CREATE TABLE patches (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    record TEXT NOT NULL
) STRICT;
