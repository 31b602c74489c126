CREATE TABLE route (
    name TEXT NOT NULL,
    direction TEXT NOT NULL,
    lane TEXT NOT NULL,
    start_m REAL NOT NULL,
    rising INTEGER NOT NULL
);
INSERT INTO route VALUES ('', '', '', 0, 1);

CREATE TABLE locations (
    first_line INTEGER PRIMARY KEY REFERENCES frames,
    segment INTEGER NOT NULL,
    start_byte INTEGER NOT NULL,
    stop_byte INTEGER NOT NULL
);

CREATE TABLE markings (
    frame_line INTEGER NOT NULL REFERENCES frames,
    x_mm REAL NOT NULL,
    y_mm REAL NOT NULL,
    width_mm REAL NOT NULL
);
CREATE INDEX markings_by_frame ON markings (frame_line);

CREATE TABLE rejections (
    fragment_id INTEGER PRIMARY KEY REFERENCES fragments,
    rejected_utc TEXT NOT NULL
);

-- With the lengths in the indexes, totalling a long survey reads no vertices.
DROP INDEX fragments_by_frame;
DROP INDEX fragments_by_crack;
CREATE INDEX fragments_by_frame ON fragments (frame_line, length_mm);
CREATE INDEX fragments_by_crack ON fragments (crack_id, length_mm);
CREATE INDEX pending_frames ON frames (first_line) WHERE state = 'pending';

CREATE VIEW kept_fragments AS
SELECT * FROM fragments WHERE id NOT IN (SELECT fragment_id FROM rejections);

DROP VIEW cracks;
CREATE VIEW cracks AS
SELECT crack_id AS id,
       min(start_mm) / 1000 AS start_m,
       max(end_mm) / 1000 AS end_m,
       sum(length_mm) / 1000 AS length_m,
       sum(length_mm * mean_width_mm) / sum(length_mm) AS mean_width_mm,
       max(max_width_mm) AS max_width_mm,
       count(*) AS fragments
FROM kept_fragments GROUP BY crack_id;
