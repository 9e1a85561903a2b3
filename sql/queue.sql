-- What plan_pull reads, and what becomes of its plan.

-- The least recently served come first, so a tick that runs out of time is fair over the next.
CREATE OR REPLACE FUNCTION puller._workflows_due(src text) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT coalesce(jsonb_agg(workflow_id ORDER BY served_at NULLS FIRST, workflow_id), '[]')
    FROM puller._workflows w
    WHERE source = src AND (capped OR (
        SELECT true FROM puller._queue q
        WHERE (q.source, q.workflow_id) = (src, w.workflow_id) AND due_at <= now()
        LIMIT 1))
$$;

-- A workflow's state and queue. Of the untried ended ones, only the oldest `most`.
CREATE OR REPLACE FUNCTION puller._queued(src text, workflow text, most bigint) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    WITH queue AS NOT MATERIALIZED (
        SELECT execution_id AS id, workflow_id, status, mode, retry_of, started_at, stopped_at,
               wait_till, attempts, coalesce(due_at <= now(), false) AS due,
               NOT (phase <> 'ended' OR attempts > 0) AS untried
        FROM puller._queue WHERE source = src AND workflow_id = workflow
    )
    SELECT jsonb_build_object('watermark', watermark, 'queued', (
        SELECT coalesce(jsonb_agg(to_jsonb(q) - 'untried'), '[]') FROM (
            (SELECT * FROM queue WHERE untried ORDER BY id LIMIT most)
            UNION ALL SELECT * FROM queue WHERE NOT untried
        ) q))
    FROM puller._workflows WHERE source = src AND workflow_id = workflow
$$;

CREATE OR REPLACE FUNCTION puller._sizes(src text) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT coalesce(jsonb_object_agg(workflow_id, largest), '{}')
    FROM puller._workflows WHERE source = src
$$;

CREATE OR REPLACE FUNCTION puller._assume_sizes(src text, sizes jsonb) RETURNS void LANGUAGE sql AS $$
    SELECT puller._lock();
    UPDATE puller._workflows SET largest = greatest(largest, (sizes -> workflow_id)::integer)
    WHERE source = src AND sizes ? workflow_id;
$$;

CREATE OR REPLACE FUNCTION puller._served(src text, workflow text, is_capped boolean)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    changed bigint;
BEGIN
    PERFORM puller._lock();
    UPDATE puller._workflows SET capped = is_capped, served_at = clock_timestamp()
    WHERE source = src AND workflow_id = workflow;
    GET DIAGNOSTICS changed = ROW_COUNT;
    PERFORM puller._expect_rows('pull_state', 1, changed);
END $$;

-- n8n would not give this execution. Try at the next tick, then after 5, 10, 20 and 40 minutes,
-- then hourly. Its workflow goes last, in case asking for it is what ends the tick.
CREATE OR REPLACE FUNCTION puller._failed(src text, id bigint, cause text) RETURNS void
LANGUAGE sql AS $$
    SELECT puller._lock();
    UPDATE puller._queue SET attempts = attempts + 1, error = cause,
        due_at = clock_timestamp() + interval '1 minute'
                 * CASE attempts WHEN 0 THEN 0 ELSE least(5 << least(attempts - 1, 4), 60) END
    WHERE source = src AND execution_id = id AND phase <> 'active';
    UPDATE puller._workflows w SET served_at = clock_timestamp() FROM puller._queue q
    WHERE (q.source, q.execution_id) = (src, id) AND (w.source, w.workflow_id) = (src, q.workflow_id);
$$;
