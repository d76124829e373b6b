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
