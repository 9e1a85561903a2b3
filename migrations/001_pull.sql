-- Names that begin with an underscore are private. Users read the views in sql/.
--
-- Every key holds `source`, but the keys of large tables do not begin with it. These tables grow
-- faster than their statistics, and the planner then takes `source = x` alone for selective.

CREATE TABLE puller._install (
    single boolean PRIMARY KEY DEFAULT true CONSTRAINT there_is_one_install CHECK (single),
    migrations integer NOT NULL,
    version text NOT NULL,
    digest text NOT NULL,        -- of migrations/ and sql/, so a host knows whether it fits
    external boolean NOT NULL,
    cron_database text,          -- null while no job is scheduled
    root_key_file text,
    salt text NOT NULL DEFAULT gen_random_uuid(),   -- for the fingerprints in _forgotten
    installed_at timestamptz NOT NULL DEFAULT now(),
    fired_at timestamptz         -- the last call of catch_up
);

CREATE TABLE puller._settings (name text PRIMARY KEY, value text NOT NULL);

CREATE TABLE puller._secrets (
    name text PRIMARY KEY,
    sealed bytea,
    vault_id uuid,
    CONSTRAINT a_secret_has_one_home CHECK (num_nonnulls(sealed, vault_id) = 1)
);

CREATE TABLE puller._sources (
    source text PRIMARY KEY,
    url text NOT NULL,           -- for links only: requests go to the URL sealed with the key
    outline jsonb,               -- without a vault: the access, less its secrets
    key_expires_at timestamptz,
    added_at timestamptz NOT NULL DEFAULT now(),
    removed_at timestamptz,

    -- Every id up to the mark is in _executions, _queue, _lost or _holes. See sql/discovery.sql.
    mark bigint NOT NULL DEFAULT 0,
    sweep_cursor text,           -- where an unfinished sweep goes on,
    sweep_below bigint,          -- and the lowest id it has listed
    swept_at timestamptz,
    reissued_from bigint,        -- a restored n8n has issued the ids from here on again,
    reissued_at timestamptz,     -- so rows stored before this time are other executions
    shrunk_at timestamptz,       -- since when n8n's newest id is below ours

    listed_at timestamptz,       -- the start of the last tick that finished its listing
    succeeded_at timestamptz,
    error text,
    refused_at timestamptz,
    behind_pulls integer NOT NULL DEFAULT 0,
    behind_since timestamptz
);

CREATE TABLE puller._workflows (
    source text NOT NULL REFERENCES puller._sources,
    workflow_id text NOT NULL,
    name text,
    names text[] NOT NULL DEFAULT '{}',   -- every name it has had, so a rename breaks no rule
    nodes text[],
    nodes_changed_at timestamptz,
    discards boolean,            -- its settings say not to save some executions
    defined_at timestamptz,      -- when name, nodes and discards were true
    active boolean,              -- null when the key may not list workflows

    watermark bigint NOT NULL DEFAULT 0,
    capped boolean NOT NULL DEFAULT false,
    served_at timestamptz,
    largest integer NOT NULL DEFAULT 0,   -- bytes of a recent large execution, to size pages

    last_run_at timestamptz,
    quiet_at timestamptz,        -- when the silence after last_run_at outlasts its habit
    derive_at timestamptz,       -- not null: the rules have yet to see the archive past
    derive_id bigint,            -- (derive_at, derive_id)
    PRIMARY KEY (source, workflow_id)
);

-- An execution as a listing shows it. The core decides the phase: active, waiting or ended.
CREATE TYPE puller._sighting AS (
    id bigint, workflow_id text, status text, phase text, mode text, retry_of bigint,
    retried boolean, started_at timestamptz, stopped_at timestamptz, wait_till timestamptz
);

-- A fetched execution, less its payload, and its place in the batch.
CREATE TYPE puller._record AS (
    id bigint, workflow_id text, status text, phase text, mode text, retry_of bigint,
    retried boolean, started_at timestamptz, stopped_at timestamptz, first_run_at timestamptz,
    definition uuid, bytes integer, missing text, error_node text, error_message text,
    place integer
);

-- Executions that we know of and do not yet hold in their final form.
CREATE TABLE puller._queue (
    source text NOT NULL,
    execution_id bigint NOT NULL,
    workflow_id text NOT NULL,
    status text NOT NULL,
    phase text NOT NULL,
    mode text,
    retry_of bigint,
    started_at timestamptz,
    stopped_at timestamptz,
    wait_till timestamptz,
    due_at timestamptz,          -- when to fetch its data; null while there is none to fetch
    attempts integer NOT NULL DEFAULT 0,
    error text,
    noticed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    checked_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (execution_id, source)
);
-- _workflows_due, _queued and pull_state.
CREATE INDEX _queue_by_workflow ON puller._queue (workflow_id, source);
-- Open and failing ids, however long the backlog: rechecks, gaps and execution_stuck.
CREATE INDEX _queue_unsettled ON puller._queue (workflow_id, source)
    WHERE phase <> 'ended' OR attempts > 0;

-- Ranges of ids that n8n has issued and never shown. They do not overlap.
CREATE TABLE puller._holes (
    source text NOT NULL,
    first_id bigint NOT NULL,
    last_id bigint NOT NULL,
    listed boolean NOT NULL DEFAULT false,   -- a listing has passed over these ids
    probed boolean NOT NULL DEFAULT false,   -- each has answered 404
    recent boolean NOT NULL DEFAULT true,    -- one may still turn up late, so each tick looks
    noticed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    probe_at timestamptz DEFAULT clock_timestamp(),
    PRIMARY KEY (source, last_id),
    CONSTRAINT a_hole_is_not_empty CHECK (first_id <= last_id)
);
-- How far down a tick lists.
CREATE INDEX _holes_to_list ON puller._holes (source, first_id) WHERE recent OR NOT listed;
-- _holes_to_probe.
CREATE INDEX _holes_by_probe ON puller._holes (source, probe_at) WHERE probe_at IS NOT NULL;

-- Executions that n8n showed and then dropped before we had them.
CREATE TABLE puller._lost (
    source text NOT NULL,
    execution_id bigint NOT NULL,
    workflow_id text NOT NULL,
    status text NOT NULL,
    started_at timestamptz,      -- null unless it had ended, as a resume may change it
    PRIMARY KEY (execution_id, source, workflow_id)
);

CREATE TABLE puller._definitions (
    source text NOT NULL,
    digest uuid NOT NULL,
    name text,
    definition jsonb NOT NULL,
    PRIMARY KEY (source, digest)
);

-- The archive: ended executions, and the latest snapshot of waiting ones.
CREATE TABLE puller._executions (
    execution_id bigint NOT NULL,
    retry_of bigint,
    started_at timestamptz,
    stopped_at timestamptz,
    ran_at timestamptz NOT NULL
        GENERATED ALWAYS AS (coalesce(started_at, stopped_at, 'epoch')) STORED,
    first_run_at timestamptz,    -- of a waiting one's first node: a resume cannot reset it
    stored_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    definition uuid,
    bytes integer NOT NULL,
    ended boolean NOT NULL,
    source text NOT NULL,
    workflow_id text NOT NULL,
    status text NOT NULL,
    mode text,
    missing text,                -- why the payload is absent or incomplete
    error_node text,
    error_message text,
    payload json,                -- json is a fifth smaller than jsonb, and quicker to write
    CONSTRAINT an_execution_is_stored_once
        UNIQUE NULLS NOT DISTINCT (execution_id, source, workflow_id, started_at)
);
-- Logical replication needs an identity for updates, and the key above has a nullable column.
ALTER TABLE puller._executions REPLICA IDENTITY FULL;
-- One workflow through time: its habit, its usual duration, and derivation.
CREATE INDEX _executions_by_workflow ON puller._executions (workflow_id, source, ran_at);
-- _retry_family.
CREATE INDEX _executions_by_retry ON puller._executions (retry_of, source)
    WHERE retry_of IS NOT NULL;
-- gaps.
CREATE INDEX _executions_incomplete ON puller._executions (source) WHERE missing <> 'expired';

DO $$ BEGIN
    ALTER TABLE puller._executions ALTER payload SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    NULL;   -- a server built without lz4 keeps pglz
END $$;

CREATE TABLE puller._events (
    position bigint GENERATED ALWAYS AS IDENTITY (CACHE 1) PRIMARY KEY,
    execution_id bigint,
    owner bigint NOT NULL DEFAULT 0,   -- the execution that made it; 0 if only a retry's copy
    occurred_at timestamptz NOT NULL,
    recorded_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    key uuid NOT NULL DEFAULT gen_random_uuid(),
    source text,
    type text NOT NULL,
    workflow_id text,
    lead_key text,
    rule_id text,
    data jsonb NOT NULL,
    CONSTRAINT an_event_is_written_once UNIQUE (key, source, owner)
);
-- One lead's timeline.
CREATE INDEX _events_by_lead ON puller._events (lead_key) WHERE lead_key IS NOT NULL;

CREATE TABLE puller._pulls (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source text NOT NULL,
    kind text NOT NULL,
    started_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    finished_at timestamptz,
    outcome text NOT NULL DEFAULT 'running',
    requests integer NOT NULL DEFAULT 0,
    executions_fetched integer NOT NULL DEFAULT 0,
    events_written integer NOT NULL DEFAULT 0,
    error text,
    pid integer NOT NULL DEFAULT pg_backend_pid(),
    steps integer NOT NULL DEFAULT 0
);
-- The latest ticks of a source: tick_stats and status.
CREATE INDEX _pulls_by_source ON puller._pulls (source, id);
-- Pulls to mark as interrupted, and pulls old enough to delete.
CREATE INDEX _pulls_by_end ON puller._pulls (finished_at);
