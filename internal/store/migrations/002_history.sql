-- Each change to a note, or to a file that a tool wrote, as the lines that went and those that came.
CREATE TABLE changes (
	id           INTEGER PRIMARY KEY AUTOINCREMENT,
	batch        INTEGER NOT NULL, -- the first change of those that are undone together; 0 for that one
	time         INTEGER NOT NULL,
	space        TEXT NOT NULL,
	path         TEXT NOT NULL, -- within the space, or absolute for a tool's file
	note         INTEGER NOT NULL,
	cause        TEXT NOT NULL,
	conversation TEXT NOT NULL,
	turn         INTEGER NOT NULL,
	at           INTEGER NOT NULL,
	removed      BLOB NOT NULL,
	added        BLOB NOT NULL,
	created      INTEGER NOT NULL,
	undone       INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX changes_space ON changes (space, id);

-- The last content seen of each note with a history, by which an edit by hand is noticed.
CREATE TABLE snapshots (
	space   TEXT NOT NULL,
	path    TEXT NOT NULL,
	content BLOB NOT NULL,
	by_hand INTEGER NOT NULL, -- how many of its changes were the owner's own
	PRIMARY KEY (space, path)
);

-- How far each space's messages have been distilled.
CREATE TABLE distilled (
	space TEXT PRIMARY KEY,
	event INTEGER NOT NULL
);
