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
