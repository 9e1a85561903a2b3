-- Give a pulled store a past, until it holds about `bench.events` events. Each copy of what was
-- pulled lies further back, under lower ids and with other leads, as if n8n had pruned it since.

CREATE TEMP TABLE copies AS
SELECT n, n * ids AS ids, n * took AS took
FROM (SELECT max(execution_id) - min(execution_id) + 1 AS ids,
             max(ran_at) - min(ran_at) + interval '1 hour' AS took FROM puller._executions) pulled,
     generate_series(1, current_setting('bench.events')::integer
                        / (SELECT count(*) FROM puller._events WHERE source IS NOT NULL)) n;
ANALYZE;

INSERT INTO puller._executions (
    source, execution_id, workflow_id, status, ended, mode, retry_of, started_at, stopped_at,
    first_run_at, stored_at, definition, bytes, missing, error_node, error_message, payload)
SELECT source, execution_id - ids, workflow_id, status, ended, mode, retry_of - ids,
       started_at - took, stopped_at - took, first_run_at - took, stored_at - took, definition,
       bytes, missing, error_node, error_message, payload
FROM copies, puller._executions;

INSERT INTO puller._events (
    source, execution_id, owner, type, workflow_id, lead_key, rule_id, occurred_at, recorded_at, data)
SELECT source, execution_id - ids, greatest(owner - ids, 0), type, workflow_id,
       n || '.' || lead_key, rule_id, occurred_at - took, recorded_at - took, data
FROM copies, puller._events WHERE source IS NOT NULL ORDER BY n DESC, position;

INSERT INTO puller._incidents (
    source, execution_id, kind, workflow_id, subject, occurred_at, detail, open)
SELECT source, execution_id - ids, kind, workflow_id, subject, occurred_at - took, detail, open
FROM copies, puller._incidents;

-- The hole from id 1 up to the first pull is where the copies now are.
DELETE FROM puller._holes
WHERE last_id < (SELECT min(execution_id) FROM puller._executions) + (SELECT max(ids) FROM copies);
INSERT INTO puller._holes (source, first_id, last_id, listed, probed, recent, noticed_at, probe_at)
SELECT source, first_id - ids, last_id - ids, listed, probed, recent, noticed_at - took, probe_at
FROM copies, puller._holes;

-- A month of ticks.
DELETE FROM puller._pulls;
INSERT INTO puller._pulls (source, kind, started_at, finished_at, outcome, requests)
SELECT 'main', 'tick', at, at + random() * interval '2 seconds', 'ok', 4
FROM generate_series(now() - interval '29 days 23 hours', now(), '5 minutes') at;

-- The alarm for quiet workflows looks only at published ones.
UPDATE puller._workflows SET active = true;
