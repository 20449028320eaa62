-- Local: one row for each row of `lessons`. The triggers keep it so, within the writer's transaction.
CREATE TABLE vectors (
    number INTEGER PRIMARY KEY,
    data BLOB  -- NULL until the lesson's present text has been embedded
) STRICT;
CREATE INDEX vectors_pending ON vectors (number) WHERE data IS NULL;
INSERT INTO vectors SELECT number, NULL FROM lessons;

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
