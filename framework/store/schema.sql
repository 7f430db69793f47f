-- Text columns marked JSON hold JSON, and blobs hold arrays (cells/packed_arrays.py). Nothing is pickled.
CREATE TABLE sweeps (
    id TEXT PRIMARY KEY,
    started REAL NOT NULL,
    record TEXT NOT NULL,               -- JSON: a SweepRecord
    revision INTEGER NOT NULL DEFAULT 0 -- incremented when its report is written
);
CREATE TABLE sweep_cells (
    sweep TEXT NOT NULL,
    cell TEXT NOT NULL,
    dataset TEXT NOT NULL,              -- the name that this sweep gave the data
    versions TEXT NOT NULL,             -- JSON: a digest for the data's source and for each component
    content TEXT NOT NULL,              -- a digest that copies of the data share
    UNIQUE (sweep, cell, dataset)
);
CREATE TABLE cells (
    key TEXT PRIMARY KEY,
    sweep TEXT NOT NULL,                -- the first sweep that included it
    title TEXT NOT NULL,
    columns TEXT NOT NULL,              -- JSON: axes, parameters, protocol, seed
    folds_key TEXT NOT NULL,
    status TEXT NOT NULL,
    reason TEXT NOT NULL DEFAULT '',
    traceback TEXT NOT NULL DEFAULT '',
    measures TEXT NOT NULL DEFAULT '{}',-- JSON: means over the folds, and notes
    revision INTEGER NOT NULL DEFAULT 0,-- incremented with each status change or score
    recipe TEXT,                        -- the config hash; NULL if it may never be reused
    attempt INTEGER NOT NULL DEFAULT 0, -- the number of the finished attempt; the next is pending
    outputs TEXT NOT NULL DEFAULT '',   -- the outputs requested from the finished attempt
    stamps INTEGER,                     -- the id of its dependency versions
    earlier_stamps INTEGER,             -- other versions that gave identical folds
    draft_outputs TEXT,                 -- as outputs, for the pending attempt
    draft_stamps INTEGER,               -- as stamps, for the pending attempt
    forced_by TEXT                      -- the sweep whose force=true has yet to replace it
);
CREATE TABLE stamps (id INTEGER PRIMARY KEY, stamps TEXT NOT NULL UNIQUE);
CREATE TABLE splits (
    folds_key TEXT PRIMARY KEY,
    classes TEXT NOT NULL,              -- JSON
    arrays BLOB NOT NULL                -- compressed: see store/splits.py
);
CREATE TABLE folds (
    cell TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    split INTEGER NOT NULL,
    outputs BLOB NOT NULL,
    measures TEXT NOT NULL,             -- JSON
    PRIMARY KEY (cell, attempt, split)
);
CREATE TABLE metrics (digest TEXT PRIMARY KEY, recipe TEXT NOT NULL, stamps INTEGER);
CREATE TABLE scores (
    cell TEXT NOT NULL,
    metric TEXT NOT NULL,               -- a digest of its name, parameters and version
    name TEXT NOT NULL,
    value REAL,
    folds BLOB,                         -- float64 (splits,), for a fold metric
    declined TEXT,                      -- why the cell can have no such score
    PRIMARY KEY (cell, metric)
);
CREATE TABLE tracked (
    destination TEXT NOT NULL,          -- a digest of the MLflow store and experiment
    item TEXT NOT NULL,                 -- a cell's key or a sweep's id
    run TEXT NOT NULL,
    revision INTEGER NOT NULL,          -- the item's revision that the run shows
    PRIMARY KEY (destination, item)
)
