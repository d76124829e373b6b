-- Times are milliseconds since 1970, UTC.

CREATE TABLE conversations (
	num      INTEGER PRIMARY KEY AUTOINCREMENT,
	id       TEXT NOT NULL UNIQUE,
	space    TEXT NOT NULL,
	agent    TEXT NOT NULL,
	origin   TEXT NOT NULL, -- the front or the import that started it
	title    TEXT NOT NULL,
	created  INTEGER NOT NULL,
	revision INTEGER NOT NULL DEFAULT 0 -- rises when its history is rewritten
);

CREATE TABLE events (
	id           INTEGER PRIMARY KEY AUTOINCREMENT,
	conversation INTEGER NOT NULL,
	seq          INTEGER NOT NULL,
	turn         INTEGER NOT NULL,
	time         INTEGER NOT NULL,
	kind         TEXT NOT NULL,
	ref          TEXT, -- a message's own id, by which a repeat is recognised
	body         TEXT NOT NULL,
	UNIQUE (conversation, seq)
);
CREATE UNIQUE INDEX events_ref ON events (conversation, ref) WHERE ref IS NOT NULL;

-- The whole of each tool output that was cut before the model saw it.
CREATE TABLE outputs (
	id           INTEGER PRIMARY KEY AUTOINCREMENT,
	conversation INTEGER NOT NULL,
	text         TEXT NOT NULL
);
CREATE INDEX outputs_conversation ON outputs (conversation);

-- Tells readers that follow the log which conversations were deleted or changed.
CREATE TABLE rewrites (
	id           INTEGER PRIMARY KEY AUTOINCREMENT,
	space        TEXT NOT NULL,
	conversation TEXT NOT NULL
);

CREATE TABLE audit_log (
	id             INTEGER PRIMARY KEY,
	timestamp      INTEGER NOT NULL,
	session_id     TEXT NOT NULL,
	action_type    TEXT NOT NULL,
	tool_name      TEXT NOT NULL,
	args_json      TEXT NOT NULL,
	result         TEXT NOT NULL,
	blocked_reason TEXT NOT NULL,
	token_cost     INTEGER NOT NULL,
	duration_ms    INTEGER NOT NULL
);
