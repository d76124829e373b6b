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
