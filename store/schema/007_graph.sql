-- A projection: each entity that a lesson names (with neighbour ''), and each relation in both directions.
CREATE TABLE graph (
    entity TEXT NOT NULL,
    neighbour TEXT NOT NULL,
    lesson TEXT NOT NULL,
    PRIMARY KEY (entity, neighbour, lesson)
) STRICT, WITHOUT ROWID;

-- Local: pairs that consolidation wants a person to look at. `lesson` is the one that would be retired.
CREATE TABLE suggestions (lesson TEXT PRIMARY KEY, other TEXT NOT NULL, kind TEXT NOT NULL) STRICT, WITHOUT ROWID;

-- Local: the text of each lesson that consolidation has compared, and whether a model saw it.
CREATE TABLE consolidated (lesson TEXT PRIMARY KEY, text_key TEXT NOT NULL, by_model INTEGER NOT NULL) STRICT, WITHOUT ROWID;
