-- docs/formats.md explains each column. A change here needs a new FORMAT_VERSION and a migration.
CREATE TABLE survey (
    started_utc TEXT NOT NULL,
    source TEXT NOT NULL,
    simulated INTEGER NOT NULL,
    width_px INTEGER NOT NULL,
    across_mm REAL NOT NULL,
    along_mm REAL NOT NULL,
    settings_json TEXT NOT NULL,
    model_sha256 TEXT NOT NULL,
    backend TEXT NOT NULL,
    release TEXT NOT NULL,
    outcome TEXT NOT NULL
);

CREATE TABLE frames (
    first_line INTEGER PRIMARY KEY,
    lines INTEGER NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('inspected', 'pending')),
    selected_share REAL,
    detect_ms REAL
);

-- Apart from the frames, so that totalling a long survey does not read them.
CREATE TABLE profiles (
    first_line INTEGER PRIMARY KEY REFERENCES frames,
    levels BLOB NOT NULL
);

CREATE TABLE gaps (
    first_line INTEGER PRIMARY KEY,
    lines INTEGER NOT NULL CHECK (lines > 0),
    cause TEXT NOT NULL,
    detail TEXT NOT NULL,
    frame_line INTEGER NOT NULL REFERENCES frames
);

CREATE TABLE fragments (
    id INTEGER PRIMARY KEY,
    frame_line INTEGER NOT NULL REFERENCES frames,
    piece INTEGER NOT NULL,
    crack_id INTEGER NOT NULL,
    start_mm REAL NOT NULL,
    end_mm REAL NOT NULL,
    length_mm REAL NOT NULL,
    mean_width_mm REAL NOT NULL,
    max_width_mm REAL NOT NULL,
    vertices BLOB NOT NULL
);
CREATE INDEX fragments_by_frame ON fragments (frame_line);
CREATE INDEX fragments_by_crack ON fragments (crack_id);

CREATE VIEW cracks AS
SELECT crack_id AS id,
       min(start_mm) / 1000 AS start_m,
       max(end_mm) / 1000 AS end_m,
       sum(length_mm) / 1000 AS length_m,
       sum(length_mm * mean_width_mm) / sum(length_mm) AS mean_width_mm,
       max(max_width_mm) AS max_width_mm,
       count(*) AS fragments
FROM fragments GROUP BY crack_id;
