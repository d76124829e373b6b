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

-- What the owner answered "always" to. A rule matches by its exact text.
CREATE TABLE approvals (
	id      INTEGER PRIMARY KEY AUTOINCREMENT,
	rule    TEXT NOT NULL UNIQUE,
	created INTEGER NOT NULL,
	expires INTEGER NOT NULL
);

-- Finds the inputs of clients that send a whole history with each request.
CREATE INDEX events_resent ON events (ref) WHERE ref >= 'h:' AND ref < 'h;';

CREATE INDEX conversations_space ON conversations (space);

-- One row for each request to a model. While the request runs, the row has the
-- size and price of its prompt, and holds the most that the reply may add.
CREATE TABLE usage (
	time         INTEGER NOT NULL,
	id           INTEGER NOT NULL,
	conversation TEXT NOT NULL,
	model        TEXT NOT NULL,
	input        INTEGER NOT NULL,
	output       INTEGER NOT NULL,
	cache_read   INTEGER NOT NULL,
	cache_write  INTEGER NOT NULL,
	usd          REAL NOT NULL,
	assumed      INTEGER NOT NULL, -- the model has no known price, and usd is at a stand-in rate
	held_tokens  INTEGER NOT NULL,
	held_usd     REAL NOT NULL,
	held_until   INTEGER NOT NULL, -- so that a crash holds nothing for long
	forgiven     INTEGER NOT NULL DEFAULT 0, -- no longer counts against the conversation's budget
	PRIMARY KEY (time, id)
) WITHOUT ROWID;
CREATE INDEX usage_conversation ON usage (conversation);

-- What a deleted conversation cost still counts for the day.
CREATE TRIGGER usage_unlink AFTER DELETE ON conversations BEGIN
	UPDATE usage SET conversation = '' WHERE conversation = old.id;
END;

-- What chat services delivered. A finished row keeps only its key, by which a repeat is recognised.
CREATE TABLE inbox (
	id           INTEGER PRIMARY KEY AUTOINCREMENT,
	conversation TEXT NOT NULL,
	key          TEXT NOT NULL,
	urgent       INTEGER NOT NULL, -- it does not wait for the conversation's other rows
	time         INTEGER NOT NULL,
	body         TEXT NOT NULL,
	draft        TEXT NOT NULL DEFAULT '', -- the service's id of the message that shows the answer growing
	done         INTEGER NOT NULL DEFAULT 0,
	UNIQUE (conversation, key)
);
CREATE INDEX inbox_waiting ON inbox (conversation, urgent, id) WHERE NOT done;

-- What chat services are to be sent. A finished row keeps only its key and its error.
CREATE TABLE outbox (
	id           INTEGER PRIMARY KEY AUTOINCREMENT,
	conversation TEXT NOT NULL,
	key          TEXT NOT NULL UNIQUE,
	time         INTEGER NOT NULL,
	text         TEXT NOT NULL,
	extra        TEXT NOT NULL,
	file         BLOB,
	sent         INTEGER NOT NULL DEFAULT 0, -- how many of its parts have gone out
	error        TEXT NOT NULL DEFAULT '',
	done         INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX outbox_waiting ON outbox (conversation, id) WHERE NOT done;

-- What a channel must know after a restart, such as a session to resume.
CREATE TABLE chat_state (
	key   TEXT PRIMARY KEY,
	value TEXT NOT NULL
) WITHOUT ROWID;

-- In these tables what people and models wrote has columns of its own, which forgetting rewrites. The rest is JSON.

CREATE TABLE jobs (
	id       TEXT PRIMARY KEY,
	space    TEXT NOT NULL,
	next     INTEGER, -- null while it is paused, and once it is finished
	text     TEXT NOT NULL,
	previous TEXT NOT NULL, -- the last output, to which the next is compared
	body     TEXT NOT NULL
);
CREATE INDEX jobs_next ON jobs (next) WHERE next IS NOT NULL;

CREATE TABLE runs (
	id     INTEGER PRIMARY KEY AUTOINCREMENT,
	job    TEXT NOT NULL,
	space  TEXT NOT NULL,
	due    INTEGER NOT NULL,
	status TEXT NOT NULL,
	output TEXT NOT NULL,
	body   TEXT NOT NULL,
	UNIQUE (job, due)
);
CREATE INDEX runs_running ON runs (job) WHERE status = 'running';

-- What Weft has to tell the owner unasked.
CREATE TABLE notices (
	key          TEXT PRIMARY KEY,
	time         INTEGER NOT NULL,
	space        TEXT NOT NULL,
	conversation TEXT NOT NULL,
	text         TEXT NOT NULL,
	outside      INTEGER NOT NULL,
	topic        TEXT NOT NULL, -- set where Weft itself took the initiative
	state        TEXT NOT NULL
);
CREATE INDEX notices_state ON notices (state, time);
CREATE INDEX notices_topic ON notices (time) WHERE topic != '';

-- Tasks and objectives.
CREATE TABLE goals (
	id       TEXT PRIMARY KEY,
	kind     TEXT NOT NULL,
	space    TEXT NOT NULL,
	status   TEXT NOT NULL,
	goal     TEXT NOT NULL,
	criteria TEXT NOT NULL,
	plan     TEXT NOT NULL,
	report   TEXT NOT NULL,
	body     TEXT NOT NULL
);
CREATE INDEX goals_status ON goals (kind, status);

CREATE TABLE mood (one INTEGER PRIMARY KEY CHECK (one = 1), body TEXT NOT NULL);
