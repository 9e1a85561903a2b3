-- The public views. Users build their own on these, so columns are only ever appended.

CREATE OR REPLACE VIEW puller.sources AS
SELECT source, url, added_at, removed_at, succeeded_at, error, key_expires_at FROM puller._sources;

CREATE OR REPLACE VIEW puller.workflows AS
SELECT source, workflow_id, name, active, nodes, last_run_at FROM puller._workflows;

CREATE OR REPLACE VIEW puller.executions AS
SELECT e.source, e.execution_id, e.workflow_id, coalesce(w.name, d.name) AS workflow_name,
       e.status, e.mode, e.started_at, e.stopped_at, e.error_node, e.error_message,
       e.payload::jsonb AS payload,
       puller._link(s.url, e.workflow_id, e.execution_id) AS url,
       e.retry_of, e.missing AS payload_missing, d.definition AS workflow, e.stored_at
FROM puller._executions e
LEFT JOIN puller._sources s ON s.source = e.source
LEFT JOIN puller._workflows w ON (w.source, w.workflow_id) = (e.source, e.workflow_id)
LEFT JOIN puller._definitions d ON (d.source, d.digest) = (e.source, e.definition);

CREATE OR REPLACE VIEW puller.events AS
SELECT position, source, type, workflow_id, execution_id, lead_key, occurred_at, recorded_at, data
FROM puller._events;

CREATE OR REPLACE VIEW puller._lead_events AS
SELECT position, e.source, type, workflow_id, made_in AS execution_id, lead_key, occurred_at,
       recorded_at, data,
       ROW(occurred_at, made_in, data -> 'order', r.ordinal, e.source)::puller._turn AS turn
FROM puller._events e JOIN puller._rules r USING (rule_id)
LEFT JOIN puller._adoptions a ON (a.source, a.key, 0) = (e.source, e.key, e.owner),
LATERAL (SELECT coalesce(a.execution_id, e.execution_id) AS made_in) origin
WHERE r.active AND lead_key IS NOT NULL;

CREATE OR REPLACE VIEW puller.lead_events AS
SELECT position, source, type, workflow_id, execution_id, lead_key, occurred_at, recorded_at, data
FROM puller._lead_events;

CREATE OR REPLACE AGGREGATE puller._merge(jsonb) (sfunc = jsonb_concat, stype = jsonb, initcond = '{}');

-- A lead is a function of the set of its events. No stored status exists for a stale patch to
-- overwrite, and the order of arrival has nothing to change.
CREATE OR REPLACE VIEW puller.leads AS
SELECT lead_key,
       coalesce((array_agg(data ->> 'status' ORDER BY turn DESC)
                 FILTER (WHERE data ? 'status'))[1], 'new') AS status,
       puller._merge(data -> 'fields' ORDER BY turn) AS fields,
       min(occurred_at) AS first_seen_at, max(occurred_at) AS last_event_at
FROM puller._lead_events GROUP BY lead_key;

CREATE OR REPLACE VIEW puller.pull_state AS
SELECT w.source, w.workflow_id, w.watermark, coalesce(q.open_ids, '{}') AS open_ids,
       w.capped AND q.backlog > 0 AS capped, q.backlog, w.name AS workflow_name
FROM puller._workflows w, LATERAL (
    SELECT array_agg(execution_id ORDER BY execution_id) FILTER (WHERE phase <> 'ended') AS open_ids,
           count(*) FILTER (WHERE phase = 'ended') AS backlog
    FROM puller._queue WHERE (source, workflow_id) = (w.source, w.workflow_id)
) q;

CREATE OR REPLACE VIEW puller.pulls AS
SELECT id, source, kind, started_at, finished_at,
       CASE WHEN outcome <> 'interrupted' THEN finished_at - started_at END AS duration,
       outcome, requests, executions_fetched, events_written, error
FROM puller._pulls;

CREATE OR REPLACE VIEW puller.tick_stats AS
SELECT source, samples, p[1] AS p50, p[2] AS p95, p[3] AS p99,
       p[3] + interval '5 minutes' AS suggested_silent_after
FROM puller._sources s, LATERAL (
    SELECT count(*) AS samples,
           percentile_cont('{0.5,0.95,0.99}'::float8[]) WITHIN GROUP (ORDER BY duration) AS p
    FROM (SELECT duration FROM puller.pulls
          WHERE source = s.source AND kind = 'tick' AND outcome = 'ok'
          ORDER BY id DESC LIMIT 2000) latest
) stats;

CREATE OR REPLACE VIEW puller._gap_reasons (reason, meaning, next_step) AS VALUES
    ('not_listed_yet', 'n8n has issued these ids, and no listing has reached them yet',
        'Wait for the next tick.'),
    ('never_visible', 'n8n never showed these ids: unsaved, deleted, pruned, or another project''s',
        'Nothing, if you expect them. Otherwise check the workflows'' save settings and the key''s projects.'),
    ('gone', 'n8n showed it, and dropped it before we could fetch it',
        'Nothing, if its workflow does not save executions. Otherwise let n8n keep more: raise EXECUTIONS_DATA_PRUNE_MAX_COUNT.'),
    ('unreadable', 'n8n fails when asked for its data',
        'Ticks keep trying. Open it in n8n to see whether its data is corrupt.'),
    ('withheld', 'n8n has the execution, but not its data',
        'Check n8n''s database and storage, then run: puller backfill'),
    ('redacted', 'n8n blanked its items',
        'Change the workflow''s redaction policy in n8n, then run: puller backfill'),
    ('too_large', 'its payload is past the size limit',
        'Run: puller backfill (it takes payloads of up to 128 MB)'),
    ('too_deep', 'its payload nests more than 800 levels deep',
        'Read it in n8n, and make the workflow flatten such data.');

CREATE OR REPLACE VIEW puller.gaps AS
SELECT source, first_id, last_id, reason, workflow_id,
       meaning || coalesce(' (' || note || ')', '') AS detail, next_step
FROM (
    SELECT source, lower(ids) AS first_id, upper(ids) - 1 AS last_id,
           CASE WHEN listed THEN 'never_visible' ELSE 'not_listed_yet' END AS reason,
           NULL AS workflow_id, NULL AS note
    FROM (SELECT source, listed, unnest(range_agg(int8range(first_id, last_id, '[]'))) AS ids
          FROM puller._holes GROUP BY source, listed) holes
    UNION ALL
    SELECT source, execution_id, execution_id, 'gone', workflow_id, 'last seen as ' || status
    FROM puller._lost
    UNION ALL
    SELECT source, execution_id, execution_id, missing, workflow_id, NULL
    FROM puller._executions WHERE missing <> 'expired'
    UNION ALL
    SELECT source, execution_id, execution_id, 'unreadable', workflow_id, error
    FROM puller._queue q WHERE attempts > 0 AND NOT EXISTS (
        SELECT FROM puller._executions e
        WHERE (e.source, e.execution_id) = (q.source, q.execution_id) AND missing <> 'expired')
) gaps JOIN puller._gap_reasons USING (reason);
