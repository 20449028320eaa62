-- Local: how far each extractor has come with each episode. An episode without a row is waiting.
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

-- The lessons that a conversation has taught (action 0).
CREATE INDEX events_by_teacher ON events (conversation) WHERE action = 0;
