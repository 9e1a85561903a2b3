-- The versions of workflows, the branches that node runs took, and an index of failed node runs.

-- sql/30_derive/84_versions.sql computes both from the definition.
ALTER TABLE puller._definitions
    ADD COLUMN version_digest uuid,   -- equal for definitions that differ only in their looks
    ADD COLUMN node_digests jsonb;    -- by node name

-- The first and the last run of a definition.
-- The WHERE keeps Postgres from taking it for a lookup by source, which a plan for a tiny archive would.
CREATE INDEX _executions_by_definition ON puller._executions (definition, workflow_id, source, started_at)
    WHERE definition IS NOT NULL;

-- A rollup of all time. The node runs of this release are derived again, which fills it.
CREATE TABLE puller._definition_totals (
    definition uuid NOT NULL,
    stored bigint NOT NULL,           -- executions, with the snapshots of waiting ones
    tests bigint NOT NULL,            -- the stored executions that are tests in the editor
    executions bigint NOT NULL,       -- the stored executions that have ended
    failures bigint NOT NULL,
    source text NOT NULL,
    workflow_id text NOT NULL,
    PRIMARY KEY (workflow_id, source, definition)
);

ALTER TABLE puller._node_runs
    -- The execution, as _definition_totals counts it.
    ADD COLUMN definition uuid,
    ADD COLUMN is_test boolean NOT NULL DEFAULT false,
    -- For each run, its items on each output, as the text of an array. A run whose items are all on
    -- output 0 has null, and if all runs have, the array is empty. The column is null if the payload
    -- had expired before this release.
    ADD COLUMN output_counts text[];

-- The runs that _node_hours counts as failures.
CREATE TABLE puller._node_failures (
    archive_id bigint NOT NULL,
    started_at timestamptz NOT NULL,
    node_id integer NOT NULL,
    place integer NOT NULL,           -- of the run in _node_runs, from 1
    run integer NOT NULL,             -- among the runs of its node, from 0
    PRIMARY KEY (archive_id, place)
);
CREATE INDEX _node_failures_by_node ON puller._node_failures (node_id, started_at);
