-- Things that went wrong in the past, one row for each execution concerned.
CREATE TABLE puller._incidents (
    source text NOT NULL,
    execution_id bigint NOT NULL,
    kind text NOT NULL,
    workflow_id text NOT NULL DEFAULT '',
    subject text NOT NULL DEFAULT '',   -- the node, the reason, or the rule and its trouble
    occurred_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    detail text,
    open boolean NOT NULL DEFAULT true,
    PRIMARY KEY (execution_id, source, kind, workflow_id, subject)
);
-- Recounting one group.
CREATE INDEX _incidents_open
    ON puller._incidents (workflow_id, subject, kind, source, occurred_at) WHERE open;

-- Open incidents by group, kept by a trigger, so that needs_you does not slow with history.
CREATE TABLE puller._incident_totals (
    source text NOT NULL,
    kind text NOT NULL,
    workflow_id text NOT NULL,
    subject text NOT NULL,
    count bigint NOT NULL,
    since timestamptz NOT NULL,
    latest bigint[] NOT NULL,
    detail text,
    PRIMARY KEY (source, kind, workflow_id, subject)
);

-- Dismissed alarms that rest on no incident. One comes back when it says something new.
CREATE TABLE puller._acks (id text PRIMARY KEY, since timestamptz NOT NULL, summary text NOT NULL);

-- The alarms that alert_url has been told of, or is about to be.
CREATE TABLE puller._announced (id text PRIMARY KEY, alarm jsonb NOT NULL);

-- Alerts not yet delivered.
CREATE TABLE puller._outbox (
    position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    state text NOT NULL,
    alarm jsonb NOT NULL,
    error text
);
