-- What the owner answered "always" to. A rule matches by its exact text.
CREATE TABLE approvals (
	id      INTEGER PRIMARY KEY AUTOINCREMENT,
	rule    TEXT NOT NULL UNIQUE,
	created INTEGER NOT NULL,
	expires INTEGER NOT NULL
);
