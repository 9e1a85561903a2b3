-- The one write path for executions. Ticks and backfills both end here.

-- `records` is a JSON array, and `payloads` has one line for each of them. Archive, events,
-- queue and watermark change together. The watermark stops at `ceiling`, if one is given.
-- Returns the number of events, and the places in `records` of those that were new to us.
CREATE OR REPLACE FUNCTION puller._store(
    src text, records jsonb, payloads text, definitions jsonb, ceiling bigint
) RETURNS jsonb LANGUAGE plpgsql
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    fetched puller._record[] := ARRAY(
        SELECT r FROM jsonb_populate_recordset(NULL::puller._record, records) r
        WHERE phase <> 'active' ORDER BY id);
    lines text[] := string_to_array(payloads, E'\n');
    ids bigint[] := ARRAY(SELECT id FROM unnest(fetched));
    offered puller._record[];
    written puller._record[];
    appended bigint[];
    changed bigint;
BEGIN
    PERFORM puller._see(src, records, storing => true);

    -- _see keeps no stale snapshot in the queue, and the newest snapshot replaces older ones.
    offered := ARRAY(
        SELECT r FROM unnest(fetched) r WHERE phase = 'ended' OR (
            EXISTS (SELECT FROM puller._queue WHERE source = src AND execution_id = r.id)
            AND NOT EXISTS (
                SELECT FROM puller._executions e
                WHERE (e.source, e.execution_id, e.workflow_id) = (src, r.id, r.workflow_id)
                  AND (e.stopped_at > r.stopped_at
                       OR e.stopped_at = r.stopped_at AND e.missing IS NULL))));
    DELETE FROM puller._executions e USING unnest(offered) r
    WHERE e.source = src AND e.execution_id = ANY (ids) AND NOT e.ended
      AND (e.execution_id, e.workflow_id) = (r.id, r.workflow_id)
      AND (e.started_at = r.started_at OR e.first_run_at = r.first_run_at) IS NOT FALSE;

    INSERT INTO puller._definitions (source, digest, name, definition)
    SELECT src, key::uuid, value ->> 'name', value FROM jsonb_each(definitions)
    ON CONFLICT DO NOTHING;

    WITH stored AS (
        INSERT INTO puller._executions AS e (
            source, execution_id, workflow_id, status, ended, mode, retry_of, started_at,
            stopped_at, first_run_at, definition, bytes, missing, error_node, error_message, payload)
        SELECT src, id, workflow_id, status, phase = 'ended', mode, retry_of, started_at,
               stopped_at, CASE phase WHEN 'waiting' THEN first_run_at END, definition, bytes,
               missing, error_node, error_message, nullif(lines[place + 1], 'null')::json
        FROM unnest(offered)
        ON CONFLICT ON CONSTRAINT an_execution_is_stored_once DO UPDATE SET
            definition = excluded.definition,
            bytes = excluded.bytes, missing = excluded.missing, error_node = excluded.error_node,
            error_message = excluded.error_message, payload = excluded.payload,
            stored_at = excluded.stored_at
        WHERE e.missing <> 'expired' AND (excluded.missing IS NULL
            OR e.missing = 'unreadable' AND excluded.missing <> 'unreadable')
        RETURNING execution_id
    )
    SELECT ARRAY(SELECT r FROM unnest(offered) r WHERE id IN (TABLE stored)) INTO written;

    WITH logged AS (
        INSERT INTO puller._events (source, key, type, workflow_id, execution_id, occurred_at, data)
        SELECT src, md5(concat_ws(' ', id, extract(epoch FROM started_at), workflow_id))::uuid,
               'execution.' || status, workflow_id, id, coalesce(stopped_at, started_at, now()),
               jsonb_strip_nulls(jsonb_build_object('mode', mode, 'retry_of', retry_of))
        FROM unnest(written) WHERE phase = 'ended' ORDER BY id
        ON CONFLICT ON CONSTRAINT an_event_is_written_once DO NOTHING
        RETURNING execution_id
    )
    SELECT coalesce(array_agg(execution_id), '{}') INTO appended FROM logged;

    -- An unreadable execution stays queued, in case n8n gives its data after all.
    ids := ARRAY(SELECT id FROM unnest(fetched) WHERE missing IS DISTINCT FROM 'unreadable');
    DELETE FROM puller._queue WHERE source = src AND execution_id = ANY (ARRAY(
        SELECT id FROM unnest(fetched) WHERE phase = 'ended' AND id = ANY (ids)));
    UPDATE puller._queue SET due_at = NULL, attempts = 0, error = NULL
    WHERE source = src AND execution_id = ANY (ids);

    UPDATE puller._workflows w SET
        watermark = greatest(w.watermark, r.newest),
        largest = greatest(w.largest * 0.9, r.largest),
        last_run_at = greatest(w.last_run_at, r.last_run_at),
        quiet_at = CASE WHEN r.last_run_at IS NULL THEN w.quiet_at END
    FROM (
        SELECT workflow_id, max(bytes) AS largest,
               max(id) FILTER (WHERE phase = 'ended' AND id <= coalesce(ceiling, id)) AS newest,
               max(started_at) FILTER (WHERE mode <> 'manual') AS last_run_at
        FROM unnest(offered) GROUP BY workflow_id
    ) r WHERE (w.source, w.workflow_id) = (src, r.workflow_id);
    GET DIAGNOSTICS changed = ROW_COUNT;
    PERFORM puller._expect_rows(
        'pull_state', (SELECT count(DISTINCT workflow_id) FROM unnest(offered)), changed);

    PERFORM puller._define(src, workflow_id, definitions -> definition::text, ran_at)
    FROM (SELECT workflow_id, definition, max(coalesce(first_run_at, started_at)) AS ran_at
          FROM unnest(written) WHERE definition IS NOT NULL GROUP BY 1, 2) d;
    PERFORM puller._note_incidents(src, written, appended);

    RETURN jsonb_build_object('events', cardinality(appended),
                              'written', ARRAY(SELECT place FROM unnest(written) ORDER BY id));
END $$;

-- A workflow had this definition at that time.
CREATE OR REPLACE FUNCTION puller._define(src text, workflow text, definition jsonb, at timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    new_name text := definition ->> 'name';
    new_nodes text[] := ARRAY(SELECT jsonb_path_query(definition, '$.nodes[*].name') #>> '{}');
BEGIN
    UPDATE puller._workflows SET
        name = new_name, defined_at = at, nodes = new_nodes,
        nodes_changed_at = CASE WHEN nodes = new_nodes THEN nodes_changed_at ELSE at END,
        discards = definition @? '$.settings.* ? (@ == "none")'
    WHERE source = src AND workflow_id = workflow AND (defined_at IS NULL OR defined_at < at);

    -- A rule that knows the workflow by this name has not seen what was archived under another.
    UPDATE puller._workflows SET names = names || new_name
    WHERE source = src AND workflow_id = workflow AND NOT new_name = ANY (names)
      AND new_name IS NOT NULL;
    IF FOUND AND EXISTS (SELECT FROM puller._rules r
                         WHERE active AND r.definition ->> 'workflow' = new_name) THEN
        UPDATE puller._workflows SET derive_at = '-infinity', derive_id = 0
        WHERE source = src AND workflow_id = workflow AND cardinality(names) > 1;
    END IF;
END $$;

-- n8n's own list of workflows: one page of it, and at the end the ids of all.
CREATE OR REPLACE FUNCTION puller._list_workflows(src text, workflows jsonb, all_ids jsonb)
RETURNS void LANGUAGE sql AS $$
    SELECT puller._lock();
    INSERT INTO puller._workflows (source, workflow_id, active)
    SELECT src, key, value -> 'active' = 'true' FROM jsonb_each(workflows)
    ON CONFLICT (source, workflow_id) DO UPDATE SET active = excluded.active;
    SELECT puller._define(src, key, value, clock_timestamp()) FROM jsonb_each(workflows);
    UPDATE puller._workflows SET active = false
    WHERE source = src AND active AND NOT all_ids ? workflow_id;
$$;

-- Payloads that the rules have yet to see are kept until they have.
CREATE OR REPLACE FUNCTION puller._expire_payloads() RETURNS void LANGUAGE sql AS $$
    UPDATE puller._executions e SET payload = NULL, missing = 'expired'
    WHERE ctid = ANY (ARRAY(
        SELECT x.ctid FROM puller._executions x JOIN puller._workflows w USING (source, workflow_id)
        WHERE puller._setting('keep_payloads') <> 'forever'
          AND ended AND payload IS NOT NULL AND w.derive_at IS NULL
          AND coalesce(stopped_at, ran_at)
              < (SELECT now() - nullif(puller._setting('keep_payloads'), 'forever')::interval)
        LIMIT 20000))
$$;
