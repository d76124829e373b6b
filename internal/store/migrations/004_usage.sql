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
