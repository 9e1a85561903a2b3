-- Migrations by name, states in place of flags, and an archive that derivers can follow.

-- Composite types are now made by sql/, beside the routines that use them.
DROP TYPE IF EXISTS puller._sighting, puller._record, puller._turn;

CREATE TABLE puller._migrations (
    name text PRIMARY KEY,
    checksum text NOT NULL,
    applied_at timestamptz NOT NULL DEFAULT now()
);

-- The objects that the install made. If one is missing, the store is not whole.
ALTER TABLE puller._install ADD COLUMN inventory text[] NOT NULL DEFAULT '{}';

-- Sources and workflows.

ALTER TABLE puller._sources RENAME mark TO highest_seen_id;
ALTER TABLE puller._sources RENAME sweep_below TO sweep_lowest_id;
ALTER TABLE puller._sources RENAME outline TO access_without_secrets;
ALTER TABLE puller._sources
    ADD COLUMN request_seconds real NOT NULL DEFAULT 0,   -- the slowest of its last good pull
    ADD COLUMN caught_up_at timestamptz;   -- all that had ended by then is archived

-- The next tick lists all that n8n holds, and so finds statuses that n8n has changed.
UPDATE puller._sources SET swept_at = NULL, sweep_cursor = NULL;

ALTER TABLE puller._workflows RENAME discards TO discards_executions;
ALTER TABLE puller._workflows RENAME largest TO largest_bytes;
ALTER TABLE puller._workflows DROP COLUMN derive_at, DROP COLUMN derive_id;

-- Every name that a node has had. Its id in n8n survives a rename.
CREATE TABLE puller._node_names (
    source text NOT NULL,
    workflow_id text NOT NULL,
    name text NOT NULL,
    node_id text NOT NULL,
    PRIMARY KEY (source, workflow_id, name, node_id)
);
INSERT INTO puller._node_names
SELECT DISTINCT source, workflow_id, node ->> 'name', node ->> 'id'
FROM (SELECT DISTINCT source, workflow_id, definition AS digest FROM puller._executions) used
JOIN puller._definitions USING (source, digest),
     jsonb_path_query(definition, '$.nodes[*]') node
WHERE node ->> 'name' IS NOT NULL AND node ->> 'id' IS NOT NULL;

-- Ids that are not in the archive yet.

ALTER TABLE puller._queue
    ADD CONSTRAINT a_queued_execution_has_a_phase CHECK (phase IN ('active', 'waiting', 'ended'));

ALTER TABLE puller._holes
    ADD COLUMN state text NOT NULL DEFAULT 'unlisted' CONSTRAINT a_hole_has_a_state CHECK (state IN (
        'unlisted',    -- no listing has reached these ids
        'unprobed',    -- a listing has passed over them, and did not show them
        'absent')),    -- each has also answered 404
    -- An id can become visible after a higher one, so ticks keep looking until then.
    ADD COLUMN may_appear_until timestamptz DEFAULT clock_timestamp() + interval '15 minutes';
UPDATE puller._holes SET
    state = CASE WHEN NOT listed THEN 'unlisted' WHEN probed THEN 'absent' ELSE 'unprobed' END,
    may_appear_until = CASE WHEN recent THEN noticed_at + interval '15 minutes' END;
ALTER TABLE puller._holes DROP listed, DROP probed, DROP recent, DROP noticed_at;
CREATE INDEX _holes_unlisted ON puller._holes (source, first_id) WHERE state = 'unlisted';
CREATE INDEX _holes_by_age ON puller._holes (source, may_appear_until);

-- Listed executions whose id is no number, so that the archive cannot hold them.
CREATE TABLE puller._unsupported (
    source text NOT NULL,
    listed_id text NOT NULL,
    workflow_id text NOT NULL,
    noticed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (source, listed_id)
);

ALTER TABLE puller._pulls
    ADD CONSTRAINT a_pull_has_a_kind CHECK (kind IN ('tick', 'backfill')),
    ADD CONSTRAINT a_pull_has_an_outcome
        CHECK (outcome IN ('running', 'ok', 'failed', 'skipped', 'interrupted'));

-- The archive.

CREATE SEQUENCE puller._revisions CACHE 1;

ALTER TABLE puller._executions
    DROP COLUMN ran_at,
    -- Our own key for the row. Other tables call it archive_id.
    ADD COLUMN id bigint,
    -- Taken under the write lock whenever the row changes, so it rises in commit order.
    ADD COLUMN revision bigint,
    ADD COLUMN phase text CONSTRAINT an_execution_has_a_phase CHECK (phase IN (
        'waiting',     -- a snapshot, which a later one replaces
        'vanished',    -- a snapshot, and n8n dropped the execution before we saw it end
        'ended')),
    ADD COLUMN parent_id bigint,         -- n8n's id of the execution that started this one
    ADD COLUMN failed_child_id bigint,   -- n8n's id of the sub-execution whose error this one has
    ADD COLUMN redaction text NOT NULL DEFAULT '',   -- the version that cleaned the payload
    ADD CONSTRAINT a_missing_payload_has_a_reason CHECK (missing IN (
        'unreadable', 'withheld', 'redacted', 'too_large', 'too_deep', 'expired'));

UPDATE puller._executions e SET
    id = old.number,
    revision = old.number,
    phase = CASE WHEN ended THEN 'ended' WHEN old.is_queued THEN 'waiting' ELSE 'vanished' END,
    status = CASE WHEN ended OR old.is_queued THEN status ELSE 'vanished' END,
    parent_id = CASE WHEN mode IN ('integrated', 'error', 'retry') THEN
        substring(payload #>> '{data,parentExecution,executionId}' FROM '^[0-9]{1,18}$')::bigint END,
    failed_child_id = old.failed_child_id,
    error_node = coalesce(CASE WHEN old.failed_child_id IS NOT NULL
                               THEN payload #>> '{data,resultData,lastNodeExecuted}' END, error_node)
FROM (
    SELECT x.ctid AS place, row_number() OVER (ORDER BY stored_at, execution_id) AS number,
           EXISTS (SELECT FROM puller._queue q
                   WHERE (q.source, q.execution_id, q.workflow_id)
                       = (x.source, x.execution_id, x.workflow_id)) AS is_queued,
           CASE WHEN status = 'error' THEN nullif(substring(
               payload #>> '{data,resultData,error,executionId}' FROM '^[0-9]{1,18}$')::bigint,
               execution_id) END AS failed_child_id
    FROM puller._executions x
) old WHERE e.ctid = old.place;
SELECT setval('puller._revisions', max(revision)) FROM puller._executions;

ALTER TABLE puller._executions
    DROP COLUMN ended,
    ALTER revision SET NOT NULL,
    ALTER phase SET NOT NULL,
    ADD PRIMARY KEY (id),
    REPLICA IDENTITY DEFAULT;

CREATE INDEX _executions_by_revision ON puller._executions (revision);
CREATE INDEX _executions_by_start ON puller._executions (started_at);
CREATE INDEX _executions_by_workflow ON puller._executions (workflow_id, started_at);
CREATE INDEX _executions_by_status ON puller._executions (status, started_at)
    WHERE status <> 'success';
CREATE INDEX _executions_that_may_change ON puller._executions (stopped_at)
    WHERE status IN ('error', 'crashed', 'canceled');
CREATE INDEX _executions_by_parent ON puller._executions (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX _executions_by_failed_child ON puller._executions (failed_child_id)
    WHERE failed_child_id IS NOT NULL;
CREATE INDEX _executions_to_expire ON puller._executions (stopped_at) WHERE payload IS NOT NULL;

ALTER TABLE puller._definitions ADD COLUMN redaction text NOT NULL DEFAULT '';

CREATE INDEX _events_by_execution ON puller._events (execution_id);

-- Derivers.

CREATE TABLE puller._derivers (
    deriver text PRIMARY KEY,    -- its name, or a rule's id
    version text NOT NULL,
    error text,                  -- of a follow-up, which has no cursor
    failing_since timestamptz
);

-- How far a deriver has come. Each has one cursor for what is new, and after a change of its
-- version a second one, for the history.
CREATE TABLE puller._cursors (
    deriver text NOT NULL REFERENCES puller._derivers ON DELETE CASCADE,
    reads text NOT NULL CONSTRAINT a_cursor_reads_one_part CHECK (reads IN ('new', 'history')),
    revision bigint NOT NULL,    -- it has seen all up to this one
    last_revision bigint,        -- where the history ends
    -- A step is counted before it starts, so one that kills its process is counted too.
    unfinished_steps integer NOT NULL DEFAULT 0,
    suspect_revision bigint NOT NULL DEFAULT 0,   -- the end of the batch that did not finish
    PRIMARY KEY (deriver, reads),
    CONSTRAINT only_history_has_an_end CHECK ((reads = 'history') = (last_revision IS NOT NULL))
);

-- Executions that a deriver failed on. Its cursor has moved past them.
CREATE TABLE puller._derive_retries (
    deriver text NOT NULL REFERENCES puller._derivers ON DELETE CASCADE,
    archive_id bigint NOT NULL,
    attempts integer NOT NULL DEFAULT 1,
    due_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (archive_id, deriver)
);
CREATE INDEX _derive_retries_by_time ON puller._derive_retries (due_at);

-- One row in a whole store. It has no key, so a dump that is loaded over the store adds its own
-- row, however many other tables refuse theirs. Dumps load by name, so this comes before the archive.
CREATE TABLE puller._beginnings (began_at timestamptz NOT NULL DEFAULT now());
INSERT INTO puller._beginnings DEFAULT VALUES;
