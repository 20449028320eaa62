-- What this device has asked of its model on each UTC day. A call in flight counts at its worst case.
CREATE TABLE spending (
    day INTEGER PRIMARY KEY,
    calls INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    tokens INTEGER NOT NULL
) STRICT;
