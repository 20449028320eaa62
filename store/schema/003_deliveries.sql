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
