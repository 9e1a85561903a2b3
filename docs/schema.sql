-- Today's tables and indexes. scripts/schema writes this file, and a test keeps it current.
-- All are private: query the views in reference.md. Views, routines and triggers are in sql/.


-- == The install and its settings ==

-- One row: the installed version, the mode, and the salt of the hashes of erased people.
CREATE TABLE puller._install (
    single boolean NOT NULL DEFAULT true,
    version text NOT NULL,
    digest text NOT NULL,
    external boolean NOT NULL,
    cron_database text,
    root_key_file text,
    salt text NOT NULL DEFAULT gen_random_uuid(),
    installed_at timestamptz NOT NULL DEFAULT now(),
    fired_at timestamptz,
    inventory text[] NOT NULL DEFAULT '{}'::text[],
    price_list_version text,
    PRIMARY KEY (single),
    CHECK (single)
);

-- The migrations that have been applied.
CREATE TABLE puller._migrations (
    name text NOT NULL,
    checksum text NOT NULL,
    applied_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (name)
);

-- One row in a whole store. A second row shows that a dump was loaded over the store.
CREATE TABLE puller._beginnings (
    began_at timestamptz NOT NULL DEFAULT now()
);

-- The settings that differ from their default.
CREATE TABLE puller._settings (
    name text NOT NULL,
    value text NOT NULL,
    PRIMARY KEY (name)
);

-- The vault: each secret sealed, or its id in Supabase Vault.
CREATE TABLE puller._secrets (
    name text NOT NULL,
    sealed bytea,
    vault_id uuid,
    PRIMARY KEY (name),
    CHECK (num_nonnulls(sealed, vault_id) = 1)
);

-- One row: the latest measurement of the room that is left.
CREATE TABLE puller._disk (
    single boolean NOT NULL DEFAULT true,
    measured_at timestamptz,
    size_bytes bigint,
    limited_by text,
    free_bytes bigint,
    room_bytes bigint,
    growth_bytes_per_day bigint,
    days_left numeric,
    severity text,
    low_since timestamptz,
    paused_since timestamptz,
    dropped_bytes bigint NOT NULL DEFAULT 0,
    compacting_lacks_bytes bigint,
    PRIMARY KEY (single),
    CHECK (single)
);

-- The size of the database, about once an hour.
CREATE TABLE puller._disk_samples (
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    taken_at timestamptz NOT NULL,
    size_bytes bigint NOT NULL,
    PRIMARY KEY (id)
);


-- == Pulling ==

-- The n8n instances, and how far the listing of each has come.
CREATE TABLE puller._sources (
    source text NOT NULL,
    url text NOT NULL,
    access_without_secrets jsonb,
    key_expires_at timestamptz,
    added_at timestamptz NOT NULL DEFAULT now(),
    removed_at timestamptz,
    highest_seen_id bigint NOT NULL DEFAULT 0,
    sweep_cursor text,
    sweep_lowest_id bigint,
    swept_at timestamptz,
    reissued_from bigint,
    shrunk_at timestamptz,
    listed_at timestamptz,
    succeeded_at timestamptz,
    error text,
    refused_at timestamptz,
    behind_pulls integer NOT NULL DEFAULT 0,
    behind_since timestamptz,
    request_seconds real NOT NULL DEFAULT 0,
    caught_up_at timestamptz,
    workflows_listed_at timestamptz,
    workflow_list_error text,
    pruning_checked_id bigint,
    pruning_checked_at timestamptz,
    reissued_after bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (source)
);

-- Each workflow as n8n last showed it, with its watermark.
CREATE TABLE puller._workflows (
    source text NOT NULL,
    workflow_id text NOT NULL,
    name text,
    names text[] NOT NULL DEFAULT '{}'::text[],
    nodes text[],
    nodes_changed_at timestamptz,
    discards_executions boolean,
    defined_at timestamptz,
    active boolean,
    watermark bigint NOT NULL DEFAULT 0,
    capped boolean NOT NULL DEFAULT false,
    served_at timestamptz,
    largest_bytes integer NOT NULL DEFAULT 0,
    last_run_at timestamptz,
    quiet_at timestamptz,
    tags text[] NOT NULL DEFAULT '{}'::text[],
    invisible_since timestamptz,
    PRIMARY KEY (source, workflow_id),
    FOREIGN KEY (source) REFERENCES puller._sources(source)
);

-- Every name that a node has had. Its id in n8n survives a rename.
CREATE TABLE puller._node_names (
    source text NOT NULL,
    workflow_id text NOT NULL,
    name text NOT NULL,
    node_id text NOT NULL,
    PRIMARY KEY (source, workflow_id, name, node_id)
);

-- One row for each tick and backfill.
CREATE TABLE puller._pulls (
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    source text NOT NULL,
    kind text NOT NULL,
    started_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    finished_at timestamptz,
    outcome text NOT NULL DEFAULT 'running'::text,
    requests integer NOT NULL DEFAULT 0,
    executions_fetched integer NOT NULL DEFAULT 0,
    events_written integer NOT NULL DEFAULT 0,
    error text,
    pid integer NOT NULL DEFAULT pg_backend_pid(),
    steps integer NOT NULL DEFAULT 0,
    PRIMARY KEY (id),
    CHECK (kind = ANY (ARRAY['tick'::text, 'backfill'::text])),
    CHECK (outcome = ANY (ARRAY['running'::text, 'ok'::text, 'failed'::text, 'skipped'::text, 'interrupted'::text]))
);
CREATE INDEX _pulls_by_end ON puller._pulls (finished_at);
CREATE INDEX _pulls_by_source ON puller._pulls (source, id);

-- Executions that we know of, and do not yet hold in their final form.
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
    due_at timestamptz,
    attempts integer NOT NULL DEFAULT 0,
    error text,
    noticed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    checked_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (execution_id, source),
    CHECK (phase = ANY (ARRAY['active'::text, 'waiting'::text, 'ended'::text]))
);
CREATE INDEX _queue_by_retry_of ON puller._queue (retry_of) WHERE retry_of IS NOT NULL;
CREATE INDEX _queue_by_workflow ON puller._queue (workflow_id, source);
CREATE INDEX _queue_unsettled ON puller._queue (workflow_id, source) WHERE phase <> 'ended'::text OR attempts > 0;

-- Ranges of ids that n8n has issued and never shown. They do not overlap.
CREATE TABLE puller._holes (
    source text NOT NULL,
    first_id bigint NOT NULL,
    last_id bigint NOT NULL,
    probe_at timestamptz DEFAULT clock_timestamp(),
    state text NOT NULL DEFAULT 'unlisted'::text,
    may_appear_until timestamptz DEFAULT clock_timestamp() + '00:15:00'::interval,
    is_pruned boolean NOT NULL DEFAULT false,
    PRIMARY KEY (source, last_id),
    CHECK (state = ANY (ARRAY['unlisted'::text, 'unprobed'::text, 'absent'::text])),
    CHECK (first_id <= last_id)
);
CREATE INDEX _holes_by_age ON puller._holes (source, may_appear_until);
CREATE INDEX _holes_by_probe ON puller._holes (source, probe_at) WHERE probe_at IS NOT NULL;
CREATE INDEX _holes_unlisted ON puller._holes (source, first_id) WHERE state = 'unlisted'::text;

-- Executions that n8n showed, and then dropped before we had them.
CREATE TABLE puller._lost (
    source text NOT NULL,
    execution_id bigint NOT NULL,
    workflow_id text NOT NULL,
    status text NOT NULL,
    started_at timestamptz,
    PRIMARY KEY (execution_id, source, workflow_id)
);
CREATE INDEX _lost_after_their_end ON puller._lost (started_at) WHERE started_at IS NOT NULL;

-- One row for each time that n8n pruned executions which no listing had shown.
CREATE TABLE puller._prunings (
    source text NOT NULL,
    first_id bigint NOT NULL,
    last_id bigint NOT NULL,
    highest_seen_id bigint NOT NULL,
    started_after timestamptz,
    started_before timestamptz,
    noticed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (source, first_id)
);

-- Listed executions whose id is no number, so that the archive cannot hold them.
CREATE TABLE puller._unsupported (
    source text NOT NULL,
    listed_id text NOT NULL,
    workflow_id text NOT NULL,
    noticed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (source, listed_id)
);

-- Each retrySuccessId that n8n has listed. It is only a claim, as n8n also sets it for some failed retries.
CREATE TABLE puller._retry_claims (
    source text NOT NULL,
    execution_id bigint NOT NULL,
    retry_id bigint NOT NULL,
    state text NOT NULL DEFAULT 'unchecked'::text,
    started_at timestamptz NOT NULL DEFAULT '-infinity'::timestamptz,
    PRIMARY KEY (execution_id, source, retry_id, started_at),
    CHECK (state = ANY (ARRAY['unchecked'::text, 'saved'::text, 'unsaved'::text]))
);
CREATE INDEX _retry_claims_unchecked ON puller._retry_claims (source) WHERE state = 'unchecked'::text;


-- == The archive and the log ==

-- The archive: ended executions, and the latest snapshot of waiting ones.
CREATE TABLE puller._executions (
    execution_id bigint NOT NULL,
    retry_of bigint,
    started_at timestamptz,
    stopped_at timestamptz,
    first_run_at timestamptz,
    stored_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    definition uuid,
    bytes integer NOT NULL,
    source text NOT NULL,
    workflow_id text NOT NULL,
    status text NOT NULL,
    mode text,
    missing text,
    error_node text,
    error_message text,
    payload json,
    id bigint NOT NULL,
    revision bigint NOT NULL,
    phase text NOT NULL,
    parent_id bigint,
    failed_child_id bigint,
    redaction text NOT NULL DEFAULT ''::text,
    erased_person_returned boolean NOT NULL DEFAULT false,
    callers text[] NOT NULL DEFAULT '{}'::text[],
    is_from_test boolean NOT NULL DEFAULT false,
    PRIMARY KEY (id),
    CHECK (missing = ANY (ARRAY['unreadable'::text, 'withheld'::text, 'redacted'::text, 'too_large'::text, 'too_deep'::text, 'expired'::text])),
    CHECK (phase = ANY (ARRAY['waiting'::text, 'vanished'::text, 'ended'::text])),
    UNIQUE NULLS NOT DISTINCT (execution_id, source, workflow_id, started_at, stopped_at)
);
CREATE INDEX _executions_by_definition ON puller._executions (definition, workflow_id, source, started_at) WHERE definition IS NOT NULL;
CREATE INDEX _executions_by_failed_child ON puller._executions (failed_child_id) WHERE failed_child_id IS NOT NULL;
CREATE INDEX _executions_by_parent ON puller._executions (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX _executions_by_path ON puller._executions (hash_array(ARRAY[source, workflow_id] || callers), (status = 'success'::text), started_at);
CREATE INDEX _executions_by_retry ON puller._executions (retry_of, source) WHERE retry_of IS NOT NULL;
CREATE INDEX _executions_by_revision ON puller._executions (revision);
CREATE INDEX _executions_by_start ON puller._executions (started_at);
CREATE INDEX _executions_by_status ON puller._executions (status, started_at) WHERE status <> 'success'::text;
CREATE INDEX _executions_by_workflow ON puller._executions (workflow_id, started_at);
CREATE INDEX _executions_by_workflow_and_status ON puller._executions (workflow_id, status, started_at) WHERE status <> 'success'::text;
CREATE INDEX _executions_incomplete ON puller._executions (source) WHERE missing <> 'expired'::text;
CREATE INDEX _executions_that_may_change ON puller._executions (stopped_at) WHERE status = ANY (ARRAY['error'::text, 'crashed'::text, 'canceled'::text]);
CREATE INDEX _executions_to_expire ON puller._executions (stopped_at) WHERE payload IS NOT NULL;

-- Each version of a workflow that has run, stored once.
CREATE TABLE puller._definitions (
    source text NOT NULL,
    digest uuid NOT NULL,
    name text,
    definition jsonb NOT NULL,
    redaction text NOT NULL DEFAULT ''::text,
    version_digest uuid,
    node_digests jsonb,
    PRIMARY KEY (source, digest)
);

-- Each chain of calling workflows that a workflow has had.
CREATE TABLE puller._call_paths (
    source text NOT NULL,
    workflow_id text NOT NULL,
    callers text[] NOT NULL,
    PRIMARY KEY (workflow_id, source, callers)
);

-- The append-only log, less the lead events that are their own entry in it.
CREATE TABLE puller._events (
    "position" bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    execution_id bigint,
    occurred_at timestamptz NOT NULL,
    recorded_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    key uuid,
    source text,
    type text NOT NULL,
    workflow_id text,
    lead_key text,
    rule_id text,
    data jsonb NOT NULL,
    PRIMARY KEY ("position")
);
CREATE UNIQUE INDEX _an_execution_ends_once ON puller._events (key, source) WHERE key IS NOT NULL AND rule_id IS NULL;
CREATE INDEX _events_by_execution ON puller._events (execution_id);
CREATE INDEX _events_by_lead ON puller._events (lead_key) WHERE lead_key IS NOT NULL;


-- == Deriving ==

-- The version of each deriver, and the error of a follow-up that is failing.
CREATE TABLE puller._derivers (
    deriver text NOT NULL,
    version text NOT NULL,
    error text,
    failing_since timestamptz,
    PRIMARY KEY (deriver)
);

-- How far each deriver has come: one cursor for what is new, and at times one for the history.
CREATE TABLE puller._cursors (
    deriver text NOT NULL,
    reads text NOT NULL,
    revision bigint NOT NULL,
    last_revision bigint,
    unfinished_steps integer NOT NULL DEFAULT 0,
    suspect_revision bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (deriver, reads),
    FOREIGN KEY (deriver) REFERENCES puller._derivers(deriver) ON DELETE CASCADE,
    CHECK (reads = ANY (ARRAY['new'::text, 'history'::text])),
    CHECK ((reads = 'history'::text) = (last_revision IS NOT NULL))
);

-- Executions that a deriver failed on. Its cursor has moved past them.
CREATE TABLE puller._derive_retries (
    deriver text NOT NULL,
    archive_id bigint NOT NULL,
    attempts integer NOT NULL DEFAULT 1,
    due_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (archive_id, deriver),
    FOREIGN KEY (deriver) REFERENCES puller._derivers(deriver) ON DELETE CASCADE
);
CREATE INDEX _derive_retries_by_time ON puller._derive_retries (due_at);

-- Hashes of the emails, phones and ids that each execution mentions.
CREATE TABLE puller._search_terms (
    archive_id bigint NOT NULL,
    terms bigint[] NOT NULL,
    PRIMARY KEY (archive_id)
);
CREATE INDEX _search_terms_by_term ON puller._search_terms USING gin (terms) WITH (gin_pending_list_limit='256');


-- == Node runs, AI calls and their rollups ==

-- A number for each node, by workflow, name and type.
CREATE TABLE puller._nodes (
    id integer NOT NULL GENERATED ALWAYS AS IDENTITY,
    source text NOT NULL,
    workflow_id text NOT NULL,
    name text NOT NULL,
    type text NOT NULL,
    PRIMARY KEY (id)
);
CREATE INDEX _nodes_by_workflow ON puller._nodes (workflow_id);

-- The node runs of one execution, as arrays. A row for each run would take five times the room.
CREATE TABLE puller._node_runs (
    archive_id bigint NOT NULL,
    hour timestamptz NOT NULL,
    duration_ms bigint,
    repeated integer NOT NULL DEFAULT 0,
    status text,
    node_ids integer[] NOT NULL,
    starts_ms bigint[] NOT NULL,
    durations_ms integer[] NOT NULL,
    numbers integer[],
    item_counts integer[],
    statuses text[],
    callers text[] NOT NULL DEFAULT '{}'::text[],
    definition uuid,
    is_test boolean NOT NULL DEFAULT false,
    output_counts text[],
    PRIMARY KEY (archive_id)
);
CREATE INDEX _node_runs_by_first_start ON puller._node_runs ((starts_ms[1]));

-- The node runs that failed.
CREATE TABLE puller._node_failures (
    archive_id bigint NOT NULL,
    started_at timestamptz NOT NULL,
    node_id integer NOT NULL,
    place integer NOT NULL,
    run integer NOT NULL,
    PRIMARY KEY (archive_id, place)
);
CREATE INDEX _node_failures_by_node ON puller._node_failures (node_id, started_at);

-- Each call of an AI model, with its tokens.
CREATE TABLE puller._ai_calls (
    archive_id bigint NOT NULL,
    started_at timestamptz NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    prompt_tokens bigint NOT NULL,
    place integer NOT NULL,
    node_id integer NOT NULL,
    model_id integer NOT NULL,
    estimated boolean NOT NULL,
    items text[] NOT NULL,
    incomplete boolean NOT NULL DEFAULT false,
    part integer NOT NULL DEFAULT 0,
    callers text[] NOT NULL DEFAULT '{}'::text[],
    is_repeated boolean NOT NULL DEFAULT false,
    PRIMARY KEY (archive_id, place, part)
);
CREATE INDEX _ai_calls_by_time ON puller._ai_calls (started_at);

-- Each model as n8n named it, and the listed model that it is priced as.
CREATE TABLE puller._ai_models (
    id integer NOT NULL GENERATED ALWAYS AS IDENTITY,
    provider text NOT NULL,
    model text NOT NULL,
    listed_as text,
    PRIMARY KEY (id)
);

-- Prices from the package genai-prices, in US dollars for a million tokens.
CREATE TABLE puller._ai_price_list (
    provider text NOT NULL,
    model text NOT NULL,
    since timestamptz NOT NULL,
    above_tokens bigint NOT NULL,
    rank integer NOT NULL,
    pattern text NOT NULL,
    input_price numeric,
    output_price numeric,
    PRIMARY KEY (provider, model, since, above_tokens)
);

-- Prices that the user has set.
CREATE TABLE puller._own_ai_prices (
    model text NOT NULL,
    input_price numeric NOT NULL,
    output_price numeric NOT NULL,
    PRIMARY KEY (model),
    CHECK (input_price >= 0::numeric AND output_price >= 0::numeric)
);

-- A rollup: executions by hour, workflow and status.
CREATE TABLE puller._workflow_hours (
    hour timestamptz NOT NULL,
    executions bigint NOT NULL,
    duration_ms bigint NOT NULL,
    source text NOT NULL,
    workflow_id text NOT NULL,
    status text NOT NULL,
    callers text[] NOT NULL DEFAULT '{}'::text[],
    PRIMARY KEY (hour, workflow_id, source, status, callers)
);
CREATE INDEX _workflow_hours_by_workflow ON puller._workflow_hours (workflow_id, hour);

-- A rollup: node runs by hour and node.
CREATE TABLE puller._node_hours (
    hour timestamptz NOT NULL,
    duration_ms bigint NOT NULL,
    items bigint NOT NULL,
    node_id integer NOT NULL,
    runs integer NOT NULL,
    failures integer NOT NULL,
    callers text[] NOT NULL DEFAULT '{}'::text[],
    PRIMARY KEY (hour, node_id, callers)
);
CREATE INDEX _node_hours_by_node ON puller._node_hours (node_id, hour);

-- A rollup: AI calls by hour, workflow and model.
CREATE TABLE puller._ai_hours (
    hour timestamptz NOT NULL,
    calls bigint NOT NULL,
    estimated_calls bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    long_prompt bigint NOT NULL,
    model_id integer NOT NULL,
    source text NOT NULL,
    workflow_id text NOT NULL,
    incomplete_calls bigint NOT NULL DEFAULT 0,
    callers text[] NOT NULL DEFAULT '{}'::text[],
    PRIMARY KEY (hour, workflow_id, source, model_id, long_prompt, callers)
);

-- A rollup: executions by version of a workflow.
CREATE TABLE puller._definition_totals (
    definition uuid NOT NULL,
    stored bigint NOT NULL,
    tests bigint NOT NULL,
    executions bigint NOT NULL,
    failures bigint NOT NULL,
    source text NOT NULL,
    workflow_id text NOT NULL,
    PRIMARY KEY (workflow_id, source, definition)
);


-- == Rules and leads ==

-- Every rule that has been applied.
CREATE TABLE puller._rules (
    rule_id text NOT NULL,
    name text NOT NULL,
    applied_at timestamptz NOT NULL DEFAULT now(),
    definition jsonb NOT NULL,
    PRIMARY KEY (rule_id)
);

-- One applied rules file. Leads belong to a set, so a switch of rules changes one row.
CREATE TABLE puller._rule_sets (
    id integer NOT NULL GENERATED ALWAYS AS IDENTITY,
    state text NOT NULL,
    rule_ids text[] NOT NULL,
    old_events int8range NOT NULL DEFAULT 'empty'::int8range,
    touched_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    caught_up_at timestamptz,
    alarms jsonb NOT NULL DEFAULT '[]'::jsonb,
    declarations jsonb NOT NULL DEFAULT '{}'::jsonb,
    PRIMARY KEY (id),
    CHECK (state = ANY (ARRAY['trial'::text, 'building'::text, 'in_force'::text, 'retired'::text]))
);
CREATE UNIQUE INDEX _one_rule_set_is_in_force_and_one_is_built ON puller._rule_sets (state) WHERE state = ANY (ARRAY['building'::text, 'in_force'::text]);

-- What each rule makes of each execution.
CREATE TABLE puller._lead_events (
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    archive_id bigint NOT NULL,
    execution_id bigint NOT NULL,
    occurred_at timestamptz NOT NULL,
    "position" bigint,
    recorded_at timestamptz,
    slot uuid NOT NULL,
    is_retry_copy boolean NOT NULL,
    in_failed_input boolean NOT NULL DEFAULT false,
    state text NOT NULL,
    source text NOT NULL,
    workflow_id text NOT NULL,
    rule_id text NOT NULL,
    type text NOT NULL,
    key text,
    seen_behind text[] NOT NULL DEFAULT '{}'::text[],
    data jsonb NOT NULL,
    systems text[],
    reference_keys text[] NOT NULL DEFAULT '{}'::text[],
    repeats bigint,
    is_log_entry boolean NOT NULL DEFAULT false,
    PRIMARY KEY (id),
    CHECK (state = ANY (ARRAY['counted'::text, 'repeated'::text, 'withdrawn'::text])),
    UNIQUE (archive_id, slot)
);
CREATE INDEX _lead_events_by_execution ON puller._lead_events (execution_id);
CREATE INDEX _lead_events_by_key ON puller._lead_events (key, occurred_at);
CREATE INDEX _lead_events_by_logged_key ON puller._lead_events (( CASE WHEN key !~~ '%[erased %'::text THEN substr(key, strpos(key, ':'::text) + 1) ELSE NULL::text END));
CREATE INDEX _lead_events_by_position ON puller._lead_events ("position") WHERE "position" IS NOT NULL;
CREATE INDEX _lead_events_by_reference ON puller._lead_events USING gin (reference_keys) WITH (fastupdate=off) WHERE reference_keys <> '{}'::text[];
CREATE INDEX _lead_events_by_seen_behind ON puller._lead_events USING gin (seen_behind) WITH (fastupdate=off) WHERE seen_behind <> '{}'::text[];
CREATE INDEX _lead_events_copied ON puller._lead_events (slot) WHERE is_retry_copy;
CREATE INDEX _lead_events_to_log ON puller._lead_events (rule_id, id) WHERE "position" IS NULL AND state = 'counted'::text;

-- The items that a rule matched and made no event of, counted by node run.
CREATE TABLE puller._unread_items (
    archive_id bigint NOT NULL,
    execution_id bigint NOT NULL,
    occurred_at timestamptz NOT NULL,
    turn integer NOT NULL,
    items integer NOT NULL,
    is_retry_copy boolean NOT NULL,
    rule_id text NOT NULL,
    source text NOT NULL,
    workflow_id text NOT NULL,
    reason text NOT NULL,
    PRIMARY KEY (archive_id, rule_id, occurred_at, turn, reason),
    CHECK (reason = ANY (ARRAY['no_key'::text, 'lineage'::text, 'failed'::text, 'too_large'::text]))
);
CREATE INDEX _unread_items_by_rule ON puller._unread_items (rule_id, workflow_id, source, occurred_at);

-- The client of each workflow, and of each workflow as others call it.
CREATE TABLE puller._path_clients (
    rule_set integer NOT NULL,
    source text NOT NULL,
    workflow_id text NOT NULL,
    callers text[] NOT NULL,
    client text NOT NULL,
    shows_payload boolean NOT NULL DEFAULT false,
    runs_for_others boolean NOT NULL DEFAULT false,
    PRIMARY KEY (workflow_id, source, callers, rule_set)
);

-- The work list: lead events whose client, lead or submission may have changed.
CREATE TABLE puller._stale_events (
    event_id bigint NOT NULL,
    occurred_at timestamptz NOT NULL,
    rule_set integer NOT NULL,
    has_changed boolean NOT NULL DEFAULT false,
    old_key text
);
CREATE INDEX _stale_events_by_event ON puller._stale_events (event_id);
CREATE INDEX _stale_events_by_time ON puller._stale_events (rule_set, occurred_at);

-- Where each lead event belongs: its client, its lead and its submission.
CREATE TABLE puller._placements (
    event_id bigint NOT NULL,
    occurred_at timestamptz NOT NULL,
    rule_set integer NOT NULL,
    starts_submission boolean NOT NULL DEFAULT false,
    has_own_client boolean NOT NULL DEFAULT true,
    is_client_in_doubt boolean NOT NULL DEFAULT false,
    submission_id uuid,
    client text NOT NULL DEFAULT ''::text,
    lead_key text,
    type text NOT NULL,
    source text NOT NULL,
    workflow_id text NOT NULL,
    cost numeric,
    PRIMARY KEY (event_id, rule_set)
);
CREATE INDEX _placements_by_lead ON puller._placements (lead_key, rule_set, client, occurred_at);
CREATE INDEX _placements_by_submission ON puller._placements (submission_id, rule_set, occurred_at) WHERE submission_id IS NOT NULL;
CREATE INDEX _placements_by_time ON puller._placements (occurred_at);
CREATE INDEX _placements_in_doubt ON puller._placements (rule_set) WHERE is_client_in_doubt;

-- Which identifiers were seen together in an event.
CREATE TABLE puller._links (
    known_since timestamptz NOT NULL,
    own_since timestamptz,
    rule_set integer NOT NULL,
    client text NOT NULL DEFAULT ''::text,
    key text COLLATE "C" NOT NULL,
    identifier text COLLATE "C" NOT NULL,
    PRIMARY KEY (key, identifier, rule_set, client)
);
CREATE INDEX _links_by_identifier ON puller._links (identifier, rule_set, client) WHERE key <> identifier OR client <> ''::text;

-- What the user has said with puller merge and puller split.
CREATE TABLE puller._link_decisions (
    client text NOT NULL,
    identifier text COLLATE "C" NOT NULL,
    merged_into text COLLATE "C",
    decided_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (identifier, client)
);
CREATE INDEX _link_decisions_by_target ON puller._link_decisions (merged_into);

-- The lead of each identifier.
CREATE TABLE puller._identifiers (
    rule_set integer NOT NULL,
    is_shared boolean NOT NULL DEFAULT false,
    client text NOT NULL DEFAULT ''::text,
    identifier text COLLATE "C" NOT NULL,
    lead_key text,
    PRIMARY KEY (identifier, rule_set, client),
    CHECK (is_shared OR lead_key IS NOT NULL)
);
CREATE INDEX _identifiers_by_lead ON puller._identifiers (lead_key, client);
CREATE INDEX _identifiers_shared ON puller._identifiers (split_part(substr(identifier, strpos(identifier, ':'::text) + 1), ' '::text, 1) COLLATE "default") WHERE is_shared;

-- The first event of a submission that had an identifier or a reference.
CREATE TABLE puller._sightings (
    event_id bigint NOT NULL,
    submission_started_ms bigint,
    rule_set integer NOT NULL,
    is_in_start boolean NOT NULL,
    submission_id uuid,
    client text NOT NULL,
    identifier text COLLATE "C" NOT NULL,
    lead_key text,
    sort_key bigint[] NOT NULL,
    UNIQUE NULLS NOT DISTINCT (identifier, rule_set, client, submission_started_ms, submission_id, lead_key, is_in_start)
);
CREATE INDEX _sightings_by_event ON puller._sightings (event_id);

-- One person within one client, with their status and fields.
CREATE TABLE puller._leads (
    rule_set integer NOT NULL,
    first_seen_at timestamptz NOT NULL,
    last_event_at timestamptz NOT NULL,
    lead_key text NOT NULL,
    status text NOT NULL,
    fields jsonb NOT NULL,
    client text NOT NULL DEFAULT ''::text,
    PRIMARY KEY (lead_key, rule_set, client)
);
CREATE INDEX _leads_by_client ON puller._leads (client, rule_set, last_event_at) WHERE client <> ''::text;
CREATE INDEX _leads_by_first_seen ON puller._leads (rule_set, first_seen_at);
CREATE INDEX _leads_by_last_event ON puller._leads (rule_set, last_event_at);
CREATE INDEX _leads_by_status ON puller._leads (rule_set, status, last_event_at);

-- One arrival of a lead, with its cost and its sales.
CREATE TABLE puller._submissions (
    id uuid NOT NULL,
    started_at timestamptz NOT NULL,
    last_event_at timestamptz NOT NULL,
    execution_id bigint NOT NULL,
    rule_set integer NOT NULL,
    client text NOT NULL,
    lead_key text,
    reference text,
    source text NOT NULL,
    workflow_id text NOT NULL,
    status text NOT NULL,
    cost numeric,
    sold_at timestamptz,
    sales bigint NOT NULL DEFAULT 0,
    net numeric NOT NULL DEFAULT 0,
    fields jsonb NOT NULL,
    steps jsonb NOT NULL,
    sort_key bigint[] NOT NULL,
    shown_lead_key text GENERATED ALWAYS AS ( CASE WHEN lead_key !~~ '%[erased %'::text THEN lead_key ELSE NULL::text END) STORED,
    PRIMARY KEY (id, rule_set)
);
CREATE INDEX _submissions_by_lead ON puller._submissions (lead_key, rule_set, client, (sort_key[1]));
CREATE INDEX _submissions_by_reference ON puller._submissions (reference, client) WHERE reference IS NOT NULL;
CREATE INDEX _submissions_by_shown_lead ON puller._submissions (shown_lead_key, client);
CREATE INDEX _submissions_by_start ON puller._submissions (started_at);

-- A rollup: lead events by hour and type.
CREATE TABLE puller._lead_event_hours (
    hour timestamptz NOT NULL,
    events bigint NOT NULL,
    rule_set integer NOT NULL,
    client text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    workflow_id text NOT NULL,
    PRIMARY KEY (hour, workflow_id, source, type, client, rule_set)
);

-- A rollup: leads by status.
CREATE TABLE puller._lead_totals (
    leads bigint NOT NULL,
    rule_set integer NOT NULL,
    client text NOT NULL,
    status text NOT NULL,
    PRIMARY KEY (rule_set, client, status)
);


-- == Money ==

-- What each sale or refund event says, and how it is booked.
CREATE TABLE puller._claims (
    event_id bigint NOT NULL,
    occurred_at timestamptz NOT NULL,
    rule_set integer NOT NULL,
    is_refund boolean NOT NULL,
    is_unreadable boolean NOT NULL,
    fits_several_sales boolean NOT NULL,
    sale uuid NOT NULL,
    line uuid NOT NULL,
    submission_id uuid,
    client text NOT NULL,
    lead_key text,
    buyer text,
    buyer_key text COLLATE "C",
    stated_buyer text COLLATE "C",
    order_id text,
    message_id text,
    reason text,
    stated_amount numeric,
    outcome text NOT NULL,
    amount numeric,
    sort_key bigint[] NOT NULL,
    PRIMARY KEY (event_id, rule_set),
    CHECK (outcome = ANY (ARRAY['sale'::text, 'adjustment'::text, 'refund'::text, 'repeated'::text, 'superseded'::text, 'no_amount'::text, 'no_sale'::text, 'several_sales'::text, 'exceeds_sale'::text, 'earlier_amount'::text]))
);
CREATE INDEX _claims_by_buyer ON puller._claims (buyer_key, rule_set, stated_buyer) WHERE buyer_key IS NOT NULL;
CREATE INDEX _claims_by_lead ON puller._claims (lead_key, is_refund, outcome, client);
CREATE INDEX _claims_by_line ON puller._claims (line, outcome);
CREATE INDEX _claims_by_order ON puller._claims (order_id, outcome, client) WHERE order_id IS NOT NULL;
CREATE INDEX _claims_by_sale ON puller._claims (sale, occurred_at);
CREATE INDEX _claims_not_booked ON puller._claims (occurred_at) INCLUDE (event_id, rule_set, client, sort_key) WHERE outcome = ANY (ARRAY['no_amount'::text, 'no_sale'::text, 'several_sales'::text, 'exceeds_sale'::text, 'earlier_amount'::text]);
CREATE INDEX _claims_that_count ON puller._claims (sale) WHERE outcome <> 'repeated'::text;

-- The ledger. The rows of open months are derived, and those of closed months never change.
CREATE TABLE puller._ledger (
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    occurred_at timestamptz NOT NULL,
    execution_id bigint,
    month date NOT NULL,
    corrects date,
    line uuid,
    submission_id uuid,
    kind text NOT NULL,
    client text NOT NULL,
    buyer text,
    order_id text,
    reference text,
    source text,
    amount numeric NOT NULL,
    note text,
    PRIMARY KEY (id),
    CHECK (kind = ANY (ARRAY['sale'::text, 'refund'::text, 'adjustment'::text]))
);
CREATE INDEX _ledger_by_line ON puller._ledger (line);
CREATE INDEX _ledger_by_month ON puller._ledger (month, buyer);
CREATE INDEX _ledger_by_submission ON puller._ledger (submission_id);

-- A rollup: the ledger by month, client, buyer and kind.
CREATE TABLE puller._ledger_totals (
    entries bigint NOT NULL,
    month date NOT NULL,
    client text NOT NULL,
    buyer text NOT NULL,
    kind text NOT NULL,
    amount numeric NOT NULL,
    PRIMARY KEY (month, client, buyer, kind)
);

-- The months that puller close has frozen.
CREATE TABLE puller._closed_months (
    month date NOT NULL,
    span tstzrange NOT NULL,
    closed_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (month)
);

-- Executions whose unbooked sales and refunds were settled with puller adjust.
CREATE TABLE puller._settled_executions (
    source text NOT NULL,
    execution_id bigint NOT NULL,
    PRIMARY KEY (execution_id, source)
);


-- == Failures and retries ==

-- Where each failed execution stopped.
CREATE TABLE puller._stops (
    archive_id bigint NOT NULL,
    facts jsonb NOT NULL,
    matched_place integer,
    PRIMARY KEY (archive_id)
);

-- The items that a failed execution did not finish.
CREATE TABLE puller._pending_items (
    archive_id bigint NOT NULL,
    place integer NOT NULL,
    is_through boolean NOT NULL DEFAULT false,
    lineage text[] NOT NULL,
    item_path text[],
    lead_item_path text[],
    contact_paths jsonb,
    PRIMARY KEY (archive_id, place)
);

-- Runs of an Execute Workflow node that may have hidden the failure of a sub-workflow.
CREATE TABLE puller._guarded_calls (
    archive_id bigint NOT NULL,
    started_ms bigint NOT NULL,
    ended_ms bigint NOT NULL,
    outcome text NOT NULL,
    PRIMARY KEY (archive_id, started_ms),
    CHECK (outcome = ANY (ARRAY['succeeded'::text, 'failed'::text, 'handled'::text, 'went_on'::text, 'dropped'::text]))
);

-- The work list: executions that may change a failure.
CREATE TABLE puller._failures_to_review (
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    archive_id bigint NOT NULL,
    PRIMARY KEY (id)
);

-- One row: how far the search for failures that later events have closed has come.
CREATE TABLE puller._failure_review (
    single boolean NOT NULL DEFAULT true,
    rule_set integer,
    lead_event_id bigint,
    dismissal_undone_at timestamptz,
    PRIMARY KEY (single),
    CHECK (single)
);

-- Each failed execution that is not merely passing on the error of a sub-workflow.
CREATE TABLE puller._failures (
    archive_id bigint NOT NULL,
    execution_id bigint NOT NULL,
    failed_at timestamptz NOT NULL,
    alarm uuid NOT NULL,
    source text NOT NULL,
    parent_execution_id bigint,
    parents bigint[] NOT NULL,
    retry_archive_id bigint NOT NULL,
    is_pruned boolean NOT NULL DEFAULT false,
    verdict text NOT NULL DEFAULT 'unreviewed'::text,
    safe_retry_id bigint,
    relatives bigint[] NOT NULL DEFAULT '{}'::bigint[],
    item_count integer NOT NULL DEFAULT 0,
    owed jsonb NOT NULL DEFAULT '[]'::jsonb,
    PRIMARY KEY (archive_id)
);
CREATE INDEX _failures_by_alarm ON puller._failures ("left"(alarm::text, 8), failed_at);
CREATE INDEX _failures_by_incident ON puller._failures (execution_id, alarm);
CREATE INDEX _failures_by_time ON puller._failures (failed_at);
CREATE INDEX _failures_in_n8n ON puller._failures (source, execution_id) WHERE NOT is_pruned;

-- Each time that we asked n8n for a retry. The row is committed before the request is sent.
CREATE TABLE puller._retry_requests (
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    failure_id bigint NOT NULL,
    archive_id bigint NOT NULL,
    asked_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    transaction_id text NOT NULL DEFAULT pg_current_xact_id(),
    retry_execution_id bigint,
    uses_saved_workflow boolean NOT NULL,
    asked_by text NOT NULL,
    answer text,
    PRIMARY KEY (id)
);
CREATE UNIQUE INDEX _a_retry_is_asked_for_once ON puller._retry_requests (archive_id) WHERE answer IS DISTINCT FROM 'refused'::text;
CREATE INDEX _retry_requests_by_time ON puller._retry_requests (asked_at);


-- == Alarms and alerts ==

-- Things that went wrong in the past, one row for each execution concerned.
CREATE TABLE puller._incidents (
    source text NOT NULL,
    execution_id bigint NOT NULL,
    kind text NOT NULL,
    workflow_id text NOT NULL DEFAULT ''::text,
    subject text NOT NULL DEFAULT ''::text,
    occurred_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    detail text,
    number bigint NOT NULL GENERATED BY DEFAULT AS IDENTITY,
    reason text NOT NULL DEFAULT ''::text,
    cause text NOT NULL DEFAULT ''::text,
    state text NOT NULL DEFAULT 'open'::text,
    archive_id bigint NOT NULL DEFAULT 0,
    client text NOT NULL DEFAULT ''::text,
    alarm uuid NOT NULL GENERATED ALWAYS AS (md5(((((((((kind || ' '::text) || source) || ' '::text) || workflow_id) || ' '::text) || subject) || CASE WHEN subject <> ''::text AND reason <> ''::text THEN ' '::text ELSE ''::text END) || reason) || CASE WHEN client <> ''::text THEN ' '::text || client ELSE ''::text END)::uuid) STORED,
    dismissal_id bigint,
    PRIMARY KEY (execution_id, alarm, archive_id),
    CHECK (state = ANY (ARRAY['open'::text, 'dismissed'::text, 'resolved'::text]))
);
CREATE INDEX _incidents_by_client ON puller._incidents (client) WHERE client <> ''::text;
CREATE INDEX _incidents_by_dismissal ON puller._incidents (dismissal_id) WHERE state = 'dismissed'::text AND dismissal_id IS NOT NULL;
CREATE INDEX _incidents_open_by_number ON puller._incidents (alarm, number) WHERE state = 'open'::text;
CREATE INDEX _incidents_open_by_time ON puller._incidents (alarm, occurred_at, execution_id) WHERE state = 'open'::text;

-- A rollup: the open incidents of each alarm.
CREATE TABLE puller._incident_totals (
    alarm uuid NOT NULL,
    source text NOT NULL,
    kind text NOT NULL,
    workflow_id text NOT NULL,
    subject text NOT NULL,
    reason text NOT NULL,
    count bigint NOT NULL,
    since timestamptz,
    latest bigint[],
    detail text,
    newest bigint,
    client text NOT NULL DEFAULT ''::text,
    PRIMARY KEY (alarm)
);

-- Each dismissal of an alarm.
CREATE TABLE puller._dismissals (
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    alarm_id text NOT NULL,
    newest bigint,
    since timestamptz,
    summary text,
    is_reported boolean NOT NULL DEFAULT false,
    dismissed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    kind text,
    source text,
    client text NOT NULL DEFAULT ''::text,
    incidents bigint,
    dismissed_by text,
    PRIMARY KEY (id)
);
CREATE INDEX _dismissals_by_alarm ON puller._dismissals (alarm_id);

-- The dismissals that have been undone.
CREATE TABLE puller._undone_dismissals (
    dismissal_id bigint NOT NULL,
    undone_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    undone_by text NOT NULL,
    PRIMARY KEY (dismissal_id)
);

-- Each mute and unmute. The latest row of an alarm counts.
CREATE TABLE puller._mutes (
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    alarm_id text NOT NULL,
    kind text NOT NULL,
    source text,
    summary text NOT NULL,
    until timestamptz NOT NULL,
    muted_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    client text NOT NULL DEFAULT ''::text,
    muted_by text,
    PRIMARY KEY (id)
);

-- How the latest judging of each check went. A check is a query that gives alarms.
CREATE TABLE puller._alarm_check_results (
    check_name text NOT NULL,
    alarm_ids text[] NOT NULL DEFAULT '{}'::text[],
    failing_since timestamptz,
    failed_at timestamptz,
    error text,
    PRIMARY KEY (check_name)
);

-- The alarms that the receiver knows to be open, and what it was last told of each.
CREATE TABLE puller._alerts_sent (
    alarm_id text NOT NULL,
    alarm jsonb NOT NULL,
    newest bigint,
    causes text[] NOT NULL,
    sent_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (alarm_id)
);

-- One row: how delivery to the receiver of alerts is going.
CREATE TABLE puller._alert_receiver (
    single boolean NOT NULL DEFAULT true,
    url_hash text,
    failed_pulls integer NOT NULL DEFAULT 0,
    failing_since timestamptz,
    error text,
    refused text[] NOT NULL DEFAULT '{}'::text[],
    retry_at timestamptz,
    silent_since timestamptz,
    PRIMARY KEY (single),
    CHECK (single)
);


-- == Erasure ==

-- Each erasure, and when it was lifted.
CREATE TABLE puller._erasures (
    id integer NOT NULL GENERATED ALWAYS AS IDENTITY,
    erased_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    readmitted_at timestamptz,
    client text,
    asked_by text,
    PRIMARY KEY (id)
);

-- Salted hashes of what identifies an erased person, so that no later pull stores it again.
CREATE TABLE puller._tombstones (
    id integer NOT NULL GENERATED ALWAYS AS IDENTITY,
    erasure integer NOT NULL,
    format integer NOT NULL,
    fingerprint text NOT NULL,
    PRIMARY KEY (id),
    FOREIGN KEY (erasure) REFERENCES puller._erasures(id),
    CHECK (format = ANY (ARRAY[1, 2, 3])),
    UNIQUE (fingerprint, erasure)
);

-- One row: a version that rises with each erasure. A write that was prepared before one is refused.
CREATE TABLE puller._privacy (
    single boolean NOT NULL DEFAULT true,
    version integer NOT NULL DEFAULT 1,
    PRIMARY KEY (single),
    CHECK (single)
);

-- The work list: executions that may mention an erased person.
CREATE TABLE puller._executions_to_erase (
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    archive_id bigint NOT NULL,
    owners jsonb,
    PRIMARY KEY (id)
);
CREATE INDEX _executions_to_erase_by_execution ON puller._executions_to_erase (archive_id);

-- The revision that erasure left of each execution, and the rules that it read it with.
CREATE TABLE puller._erased_executions (
    archive_id bigint NOT NULL,
    revision bigint NOT NULL,
    rule_ids text[] NOT NULL,
    PRIMARY KEY (archive_id)
);

-- Which items that an execution handed to sub-workflows were those of an erased person.
CREATE TABLE puller._erased_calls (
    execution_id bigint NOT NULL,
    source text NOT NULL,
    calls jsonb NOT NULL,
    PRIMARY KEY (execution_id, source)
);

-- Identifiers that an erased person shared with others.
CREATE TABLE puller._shared_with_erased (
    identifier text NOT NULL,
    PRIMARY KEY (identifier)
);

-- Places of which erasure could not tell whose they are. No row holds personal data.
CREATE TABLE puller._doubts (
    archive_id bigint NOT NULL,
    found_at timestamptz NOT NULL DEFAULT now(),
    spot integer NOT NULL,
    is_judged_anew boolean NOT NULL,
    is_theirs boolean,
    node text NOT NULL,
    path text NOT NULL,
    reason text NOT NULL,
    parts jsonb NOT NULL,
    digest text NOT NULL GENERATED ALWAYS AS (md5(parts::text)) STORED,
    PRIMARY KEY (archive_id, spot, digest)
);
CREATE INDEX _doubts_open ON puller._doubts (archive_id) WHERE is_theirs IS NULL;

-- Answers to doubts that the user has kept for a kind of place.
CREATE TABLE puller._kept_answers (
    answered_at timestamptz NOT NULL DEFAULT now(),
    is_theirs boolean NOT NULL,
    source text NOT NULL,
    workflow_id text NOT NULL,
    node text NOT NULL,
    path text NOT NULL,
    reason text NOT NULL,
    PRIMARY KEY (workflow_id, source, node, path, reason)
);


-- == Logins ==

-- The database roles that see less than puller_reader.
CREATE TABLE puller._limited_roles (
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    client text,
    is_viewer boolean NOT NULL,
    name text,
    members text[] NOT NULL DEFAULT '{}'::text[],
    PRIMARY KEY (id),
    UNIQUE NULLS NOT DISTINCT (client, is_viewer)
);

-- The named logins of the console.
CREATE TABLE puller._logins (
    name text NOT NULL,
    token_hash text NOT NULL,
    cookie_salt uuid NOT NULL DEFAULT gen_random_uuid(),
    role_id uuid,
    added_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (name),
    FOREIGN KEY (role_id) REFERENCES puller._limited_roles(id),
    UNIQUE (token_hash)
);

-- Sessions that were signed out, for as long as a copy of their cookie would be valid.
CREATE TABLE puller._ended_sessions (
    session uuid NOT NULL,
    ended_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (session)
);
