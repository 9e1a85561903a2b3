-- Node runs, AI calls with their prices, and the rollups. None of it holds a lead's data.

-- One workflow's newest failures.
CREATE INDEX _executions_by_workflow_and_status ON puller._executions (workflow_id, status, started_at)
    WHERE status <> 'success';

CREATE TABLE puller._nodes (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source text NOT NULL,
    workflow_id text NOT NULL,
    name text NOT NULL,
    type text NOT NULL           -- empty if the workflow as it ran does not have the node
);
CREATE INDEX _nodes_by_workflow ON puller._nodes (workflow_id);

-- The node runs of one execution, earliest first. A row for each run would take five times the room.
CREATE TABLE puller._node_runs (
    archive_id bigint PRIMARY KEY,
    -- The execution, as _workflow_hours counts it. `status` is null for a snapshot.
    hour timestamptz NOT NULL,
    duration_ms bigint,
    -- So many of its first runs are a retry's copies of runs that an earlier execution has.
    repeated integer NOT NULL DEFAULT 0,
    status text,
    node_ids integer[] NOT NULL,
    starts_ms bigint[] NOT NULL,
    durations_ms integer[] NOT NULL,
    -- Each of these is null if it would hold nothing but its usual value: 0, 1 and success.
    numbers integer[],               -- among the runs of the same node, from 0
    item_counts integer[],
    statuses text[]
);
-- An execution and its retries begin with the same run.
CREATE INDEX _node_runs_by_first_start ON puller._node_runs ((starts_ms[1]));

-- A model as n8n named it.
CREATE TABLE puller._ai_models (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    provider text NOT NULL,
    model text NOT NULL,         -- empty if n8n did not record it
    listed_as text               -- its name in the price list
);

CREATE TABLE puller._ai_calls (
    archive_id bigint NOT NULL,
    started_at timestamptz NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    prompt_tokens bigint NOT NULL,   -- of one prompt, if the row is a total for several
    place integer NOT NULL,      -- of its run in _node_runs, from 1
    node_id integer NOT NULL,
    model_id integer NOT NULL,
    estimated boolean NOT NULL,
    items text[] NOT NULL,       -- whose lead is the call's. See core/n8n/item_lines.py.
    PRIMARY KEY (archive_id, place)
);
CREATE INDEX _ai_calls_by_time ON puller._ai_calls (started_at);

-- From the package genai-prices. Prices are US dollars for a million tokens.
CREATE TABLE puller._ai_price_list (
    provider text NOT NULL,
    model text NOT NULL,
    since timestamptz NOT NULL,
    above_tokens bigint NOT NULL,    -- the price holds for prompts that are longer than this
    rank integer NOT NULL,           -- the first model whose pattern matches is the one
    pattern text NOT NULL,
    input_price numeric,
    output_price numeric,
    PRIMARY KEY (provider, model, since, above_tokens)
);
ALTER TABLE puller._install ADD COLUMN price_list_version text;

CREATE TABLE puller._own_ai_prices (
    model text PRIMARY KEY,
    input_price numeric NOT NULL,
    output_price numeric NOT NULL,
    CONSTRAINT a_price_is_not_negative CHECK (input_price >= 0 AND output_price >= 0)
);

-- Rollups. Each row has one deriver that writes it, so that none waits for another. A row that
-- has come to count nothing is deleted. The hour -infinity holds the total of all hours.

CREATE TABLE puller._workflow_hours (
    hour timestamptz NOT NULL,
    executions bigint NOT NULL,
    duration_ms bigint NOT NULL,
    source text NOT NULL,
    workflow_id text NOT NULL,
    status text NOT NULL,
    PRIMARY KEY (hour, workflow_id, source, status)
);

CREATE TABLE puller._node_hours (
    hour timestamptz NOT NULL,
    duration_ms bigint NOT NULL,
    items bigint NOT NULL,
    node_id integer NOT NULL,
    runs integer NOT NULL,
    failures integer NOT NULL,
    PRIMARY KEY (hour, node_id)
);

CREATE TABLE puller._ai_hours (
    hour timestamptz NOT NULL,
    calls bigint NOT NULL,
    estimated_calls bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    long_prompt bigint NOT NULL,     -- the tokens of each prompt, if their number may raise the price
    model_id integer NOT NULL,
    source text NOT NULL,
    workflow_id text NOT NULL,
    PRIMARY KEY (hour, workflow_id, source, model_id, long_prompt)
);

CREATE TABLE puller._lead_event_hours (
    hour timestamptz NOT NULL,
    events bigint NOT NULL,
    rule_id text NOT NULL,
    source text NOT NULL,
    workflow_id text NOT NULL,
    PRIMARY KEY (hour, rule_id, workflow_id, source)
);
INSERT INTO puller._lead_event_hours (hour, rule_id, source, workflow_id, events)
SELECT date_bin('1 hour', occurred_at, 'epoch'), rule_id, source, workflow_id, count(*)
FROM puller._lead_events WHERE state = 'counted' GROUP BY 1, 2, 3, 4;

CREATE TABLE puller._lead_totals (
    leads bigint NOT NULL,
    rule_set integer NOT NULL,
    status text NOT NULL,
    PRIMARY KEY (rule_set, status)
);
INSERT INTO puller._lead_totals (rule_set, status, leads)
SELECT rule_set, status, count(*) FROM puller._leads GROUP BY 1, 2;
