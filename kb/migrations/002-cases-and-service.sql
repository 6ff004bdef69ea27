-- All RDF, one graph for each model version, diagnosis, case, event and trace. A changed graph gets a new number, so an index
-- or a remote store keeps up by reading the numbers above its last. Only a case's graph ever changes.
CREATE TABLE graph (
    number  INTEGER PRIMARY KEY AUTOINCREMENT,
    iri     TEXT NOT NULL UNIQUE,
    kind    TEXT NOT NULL,
    triples BLOB NOT NULL
) STRICT;

INSERT INTO graph (iri, kind, triples) SELECT 'urn:ontodbn:model:' || version, 'model', triples FROM model;
INSERT INTO graph (iri, kind, triples) SELECT iri, 'diagnosis', triples FROM diagnosis ORDER BY number;

-- The result in JSON, compressed. Format 1 kept only the RDF.
ALTER TABLE diagnosis ADD COLUMN record BLOB;

-- One version of each family is in use, and so in the default graph.
ALTER TABLE model ADD COLUMN in_use INTEGER NOT NULL DEFAULT 0;
UPDATE model SET in_use = 1 WHERE version IN (
    SELECT version FROM (SELECT version, max(number) FROM diagnosis JOIN model USING (version) GROUP BY family)
);

-- Only now, since SQLite 3.40 cannot drop a last column that follows a comment with a comma.
ALTER TABLE model DROP COLUMN triples;
ALTER TABLE diagnosis DROP COLUMN triples;

-- Where the file was, which gives relative IRIs their meaning, and a network file's bytes beside its Turtle.
ALTER TABLE model_file ADD COLUMN path TEXT;
ALTER TABLE model_file ADD COLUMN original BLOB;

CREATE TABLE cases (
    number      INTEGER PRIMARY KEY,
    record      TEXT NOT NULL,  -- the fields of ontodbn.kb.Case in JSON
    asset       TEXT AS (json_extract(record, '$.asset')) STORED,
    place       TEXT AS (json_extract(record, '$.place')) STORED,
    status      TEXT AS (json_extract(record, '$.status')) STORED,
    risk        REAL AS (ifnull(json_extract(record, '$.risk'), 0)) STORED,
    probability REAL AS (json_extract(record, '$.probability')) STORED
) STRICT;

CREATE INDEX cases_by_place ON cases (place);
CREATE INDEX cases_by_asset ON cases (asset);
CREATE INDEX cases_by_status ON cases (status);
CREATE INDEX cases_by_closing ON cases (julianday(json_extract(record, '$.closed_at')));
CREATE INDEX cases_by_risk ON cases (risk DESC, probability DESC, number, status) WHERE status != 'closed';

-- The flagged findings of the cases that are not closed.
CREATE TABLE case_finding (
    node        TEXT NOT NULL,
    case_number INTEGER NOT NULL REFERENCES cases,
    PRIMARY KEY (node, case_number)
) STRICT, WITHOUT ROWID;

CREATE INDEX case_finding_by_case ON case_finding (case_number);

CREATE TABLE case_diagnosis (
    case_number INTEGER NOT NULL REFERENCES cases,
    diagnosis   INTEGER NOT NULL REFERENCES diagnosis,
    PRIMARY KEY (case_number, diagnosis)
) STRICT, WITHOUT ROWID;

CREATE INDEX case_diagnosis_by_diagnosis ON case_diagnosis (diagnosis);

-- Who did what and when. Rows are never changed.
CREATE TABLE event (
    number      INTEGER PRIMARY KEY,
    iri         TEXT NOT NULL,
    case_number INTEGER REFERENCES cases,
    kind        TEXT NOT NULL,
    actor       TEXT NOT NULL,
    time        TEXT NOT NULL,
    note        TEXT NOT NULL,
    details     TEXT NOT NULL  -- JSON
) STRICT;

CREATE INDEX event_by_case ON event (case_number);
CREATE INDEX event_by_kind ON event (kind);

CREATE TABLE account (
    name     TEXT PRIMARY KEY COLLATE NOCASE,
    role     TEXT NOT NULL,
    password TEXT  -- a salted scrypt hash, or NULL for a program that uses only tokens
) STRICT;

CREATE TABLE token (
    hash    TEXT PRIMARY KEY,
    account TEXT NOT NULL COLLATE NOCASE REFERENCES account ON DELETE CASCADE,
    expires REAL  -- in seconds from 1970, for a browser's login
) STRICT;

-- The answers to requests with an idempotency key.
CREATE TABLE reply (
    actor  TEXT NOT NULL,
    key    TEXT NOT NULL,
    digest TEXT NOT NULL,
    time   REAL NOT NULL,
    body   BLOB NOT NULL,
    PRIMARY KEY (actor, key)
) STRICT;

CREATE INDEX reply_by_time ON reply (time);

-- How far each remote store has got in the table of graphs.
CREATE TABLE outbox (
    endpoint TEXT PRIMARY KEY,           -- a hash of its address, which may hold a key
    sent     INTEGER NOT NULL DEFAULT 0, -- the number of the last graph that it acknowledged
    stamp    INTEGER NOT NULL DEFAULT 0, -- of the last batch, and higher for each
    taken_at REAL NOT NULL DEFAULT 0     -- when a publisher began the batch that it is sending
) STRICT;

-- The worst that each webhook has been told of each case. Its row in `outbox` counts diagnoses, not graphs.
CREATE TABLE announced (
    endpoint TEXT NOT NULL,
    number   INTEGER NOT NULL,
    extent   TEXT NOT NULL,
    PRIMARY KEY (endpoint, number)
) STRICT, WITHOUT ROWID;

-- Work orders from maintenance systems. `key` is the id without letter case and leading zeros.
CREATE TABLE work_order (
    number INTEGER PRIMARY KEY,
    key    TEXT NOT NULL,
    site   TEXT NOT NULL,
    record TEXT NOT NULL  -- the fields of ontodbn.kb.WorkOrder in JSON
) STRICT;

CREATE INDEX work_order_by_key ON work_order (key);

-- The search_ tables are derived. Case n is document 2n and work order n is 2n + 1. Triggers list those that changed,
-- so rows copied into an empty file are indexed again.
CREATE TABLE search_stale (document INTEGER PRIMARY KEY) STRICT;
CREATE TABLE search_document (document INTEGER PRIMARY KEY, terms TEXT NOT NULL) STRICT;
CREATE TABLE search_summary (document INTEGER PRIMARY KEY, summary TEXT NOT NULL, words TEXT NOT NULL) STRICT;
CREATE TABLE search_total (documents INTEGER NOT NULL, length INTEGER NOT NULL) STRICT;
CREATE TABLE search_posting (term TEXT NOT NULL, block INTEGER NOT NULL, postings BLOB NOT NULL, UNIQUE (term, block)) STRICT;

CREATE TRIGGER search_new_case AFTER INSERT ON cases
BEGIN INSERT INTO search_stale VALUES (2 * new.number) ON CONFLICT DO NOTHING; END;
CREATE TRIGGER search_changed_case AFTER UPDATE ON cases
BEGIN INSERT INTO search_stale VALUES (2 * new.number) ON CONFLICT DO NOTHING; END;
CREATE TRIGGER search_new_note AFTER INSERT ON event WHEN new.case_number AND new.note != ''
BEGIN INSERT INTO search_stale VALUES (2 * new.case_number) ON CONFLICT DO NOTHING; END;
CREATE TRIGGER search_new_order AFTER INSERT ON work_order
BEGIN INSERT INTO search_stale VALUES (2 * new.number + 1) ON CONFLICT DO NOTHING; END;

-- Raw readings. Their times count nanoseconds from 1970, and the times of storing count seconds.
CREATE TABLE series (
    number INTEGER PRIMARY KEY,
    key    TEXT NOT NULL,     -- the measurement's name
    unit   TEXT NOT NULL,
    zoned  INTEGER NOT NULL,  -- whether its times are UTC or else local to the plant
    last   INTEGER NOT NULL,
    time   INTEGER,           -- this and the rest tell its newest reading that is not blank
    value  REAL,
    reason TEXT
) STRICT;

CREATE INDEX series_by_key ON series (key);

CREATE TABLE chunk (
    series    INTEGER NOT NULL REFERENCES series,
    first     INTEGER NOT NULL,
    last      INTEGER NOT NULL,
    count     INTEGER NOT NULL,
    stored_at REAL NOT NULL,
    outline   BLOB,  -- the peaks of a large chunk
    samples   BLOB NOT NULL,
    UNIQUE (series, first)
) STRICT;

CREATE INDEX chunk_by_age ON chunk (stored_at);

CREATE TABLE recording (
    series     INTEGER NOT NULL REFERENCES series,
    time       INTEGER NOT NULL,
    stored_at  REAL NOT NULL,
    rate       REAL NOT NULL,
    rpm        REAL,
    calibrated INTEGER NOT NULL,
    samples    BLOB NOT NULL,  -- little-endian doubles
    UNIQUE (series, time)
) STRICT;

CREATE INDEX recording_by_age ON recording (stored_at);

-- How far each independent part of the plant is diagnosed, under the first of its measurements' names.
CREATE TABLE watch (
    part       TEXT PRIMARY KEY,
    stamp      INTEGER NOT NULL,
    judged     INTEGER NOT NULL,
    standing   TEXT,
    waiting    INTEGER,
    written_at REAL NOT NULL
) STRICT, WITHOUT ROWID;

CREATE INDEX watch_waiting ON watch (written_at) WHERE waiting NOT NULL;

-- The changes of diagnosis that are stored, so that a replay stores none twice.
CREATE TABLE change (
    time   INTEGER NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (time, digest)
) STRICT, WITHOUT ROWID;

-- What was last seen of each machine. Times count seconds from 1970.
CREATE TABLE machine (
    place     TEXT PRIMARY KEY,
    name      TEXT NOT NULL,
    version   TEXT,                        -- the served version, if that has this machine
    rank      INTEGER NOT NULL DEFAULT 0,  -- in the order of names
    words     TEXT NOT NULL DEFAULT '',    -- to search in
    busy      INTEGER NOT NULL DEFAULT 0,  -- whether a case that is not closed covers it
    verdict   TEXT NOT NULL DEFAULT 'silent',
    heard     REAL,                        -- when it was last observed
    due       REAL NOT NULL DEFAULT 0,     -- when all its readings are overdue
    first_due REAL NOT NULL DEFAULT 0,     -- when any is
    record    TEXT NOT NULL DEFAULT '[]'   -- each variable's latest ontodbn.kb.sightings.Sighting in JSON
) STRICT;

CREATE INDEX machine_by_name ON machine (name);
CREATE INDEX machine_by_state ON machine (version, busy, verdict, due, first_due, rank);

-- The times of each measurement's last good readings, in JSON, and when the next is overdue.
CREATE TABLE pulse (key TEXT PRIMARY KEY, times TEXT NOT NULL, heard REAL NOT NULL, due REAL NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE case_machine (
    machine     TEXT NOT NULL,
    case_number INTEGER NOT NULL REFERENCES cases,
    active      INTEGER NOT NULL,
    since       TEXT NOT NULL,
    words       TEXT NOT NULL,
    PRIMARY KEY (machine, case_number)
) STRICT, WITHOUT ROWID;

CREATE INDEX case_machine_by_case ON case_machine (case_number);
CREATE INDEX case_machine_by_activity ON case_machine (active, machine);
CREATE INDEX work_order_by_asset ON work_order (lower(json_extract(record, '$.asset')));

-- Acknowledged and shelved symptoms, and bad sensors. Those that have ended stay, since a replay needs them.
CREATE TABLE silence (
    number   INTEGER PRIMARY KEY,
    kind     TEXT NOT NULL,
    name     TEXT NOT NULL,  -- a symptom's or a measurement's
    actor    TEXT NOT NULL,
    reason   TEXT NOT NULL,
    since    TEXT NOT NULL,
    until    TEXT,
    ended_at TEXT,
    node     TEXT,           -- a symptom's IRI
    spans    TEXT            -- a sensor's, in JSON: the first and last times of the readings that do not count
) STRICT;

CREATE UNIQUE INDEX silence_standing ON silence (name, kind) WHERE ended_at IS NULL;
CREATE INDEX silence_with_spans ON silence (name) WHERE spans NOT NULL;

-- Each flag that is up, in a case or not, with the last diagnosis that showed it.
CREATE TABLE raised_flag (
    node      TEXT PRIMARY KEY,
    diagnosis TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- Traces through a process. Rows are never changed.
CREATE TABLE trace (
    number    INTEGER PRIMARY KEY,
    iri       TEXT NOT NULL UNIQUE,
    summary   TEXT NOT NULL,  -- the fields of ontodbn.kb.traces.Summary in JSON
    record    BLOB NOT NULL   -- with the trends, in JSON, compressed
) STRICT;
