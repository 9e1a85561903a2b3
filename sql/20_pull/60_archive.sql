-- The one write path for executions. Ticks and backfills both end here. Start with _archive_executions,
-- at the end: the routines above it are its stages.

-- A snapshot of a waiting execution is stale if the execution has left the queue, or if we hold a newer one.
CREATE FUNCTION puller._without_stale_snapshots(p_source text, p_fetched puller._record[])
RETURNS puller._record[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(
        SELECT r FROM unnest(p_fetched) r WHERE r.phase = 'ended' OR (
            EXISTS (SELECT FROM puller._queue
                    WHERE source = p_source AND execution_id = r.id AND phase <> 'ended')
            AND NOT EXISTS (
                SELECT FROM puller._with_execution_id(p_source, r.id) e
                WHERE e.workflow_id = r.workflow_id
                  AND (e.stopped_at > r.stopped_at
                       OR e.stopped_at = r.stopped_at AND e.missing IS NULL AND e.phase <> 'vanished'))));
END $$;

-- A stored definition is replaced only to bring back the name of a person who was readmitted.
CREATE FUNCTION puller._store_definitions(p_source text, p_definitions jsonb, p_redaction text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO puller._definitions (source, digest, name, definition, redaction)
    SELECT p_source, key::uuid, value ->> 'name', value, p_redaction FROM jsonb_each(p_definitions)
    ON CONFLICT (source, digest) DO UPDATE SET name = excluded.name, definition = excluded.definition
    WHERE EXISTS (SELECT FROM puller._erasures WHERE readmitted_at IS NOT NULL)
      AND _definitions.definition <> excluded.definition;
END $$;

CREATE FUNCTION puller._insert_executions(
    p_source text, p_new puller._record[], p_payloads text[], p_redaction text
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- A snapshot that has the id of a new execution, but did not match that execution, is from before a restore
    -- of n8n.
    UPDATE puller._executions SET phase = 'vanished', status = 'vanished', revision = nextval('puller._revisions')
    WHERE id = ANY (ARRAY(SELECT e.id FROM unnest(p_new) r, puller._with_execution_id(p_source, r.id) e
                          WHERE e.phase = 'waiting'));

    INSERT INTO puller._executions (
        id, revision, source, execution_id, workflow_id, status, phase, mode, retry_of, started_at,
        stopped_at, first_run_at, definition, bytes, missing, error_node, error_message, parent_id,
        failed_child_id, callers, is_from_test, erased_person_returned, redaction, payload)
    SELECT revision, revision, p_source, id, workflow_id, status, phase, mode, retry_of, started_at,
           stopped_at, CASE phase WHEN 'waiting' THEN first_run_at END, definition, bytes, missing,
           error_node, error_message, parent_id, failed_child_id, callers, is_from_test,
           erased_person_returned, p_redaction, p_payloads[line]::json
    FROM (SELECT *, nextval('puller._revisions') AS revision FROM unnest(p_new)) r;
END $$;

-- One event for each row of the archive that has ended since this revision. p_logged are n8n's ids of the
-- rows that had ended before. The key is the row's id, so a row cannot be logged twice.
CREATE FUNCTION puller._log_ends(p_after_revision bigint, p_logged bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO puller._events (source, key, type, workflow_id, execution_id, occurred_at, data)
    SELECT source, lpad(to_hex(id), 32, '0')::uuid, 'execution.' || status, workflow_id, execution_id,
           coalesce(stopped_at, started_at, now()),
           jsonb_strip_nulls(jsonb_build_object('mode', mode, 'retry_of', retry_of))
    FROM (SELECT * FROM puller._executions WHERE revision > p_after_revision OFFSET 0) written   -- by its index
    WHERE phase = 'ended' AND execution_id <> ALL (p_logged) ORDER BY execution_id
    ON CONFLICT (key, source) WHERE key IS NOT NULL AND rule_id IS NULL DO NOTHING;
END $$;

CREATE FUNCTION puller._take_off_queue(
    p_source text, p_fetched puller._record[], p_written puller._record[], p_fetched_at timestamptz
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    -- An unreadable execution stays queued, in case n8n gives its data after all.
    readable puller._record[] := ARRAY(SELECT r FROM unnest(p_fetched) r WHERE missing IS DISTINCT FROM 'unreadable');
BEGIN
    DELETE FROM puller._queue
    WHERE source = p_source AND execution_id = ANY (ARRAY(SELECT id FROM unnest(readable) WHERE phase = 'ended'));
    UPDATE puller._queue SET due_at = NULL, attempts = 0, error = NULL
    WHERE source = p_source AND phase <> 'ended'
      AND execution_id = ANY (ARRAY(SELECT id FROM unnest(readable) WHERE phase <> 'ended'));

    -- In queue mode, a worker adds the node runs of a cancelled execution some seconds later.
    INSERT INTO puller._queue (source, execution_id, workflow_id, status, phase, mode, retry_of,
                               started_at, stopped_at, due_at)
    SELECT p_source, id, workflow_id, status, phase, mode, retry_of, started_at, stopped_at,
           clock_timestamp() + interval '1 minute'
    FROM unnest(p_written)
    WHERE status = 'canceled' AND NOT has_runs AND missing IS NULL
      AND started_at IS NOT NULL AND stopped_at > p_fetched_at - interval '1 minute'
    ON CONFLICT DO NOTHING;
END $$;

-- Each workflow's watermark, the size of its executions, and its last run.
CREATE FUNCTION puller._advance_workflows(p_source text, p_offered puller._record[], p_highest_watermark bigint)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    changed bigint;
BEGIN
    UPDATE puller._workflows w SET
        watermark = greatest(w.watermark, r.newest),
        largest_bytes = greatest(w.largest_bytes * 0.9, r.largest_bytes),
        last_run_at = greatest(w.last_run_at, r.last_run_at),
        quiet_at = CASE WHEN r.last_run_at IS NULL THEN w.quiet_at END
    FROM (
        SELECT workflow_id, max(bytes) AS largest_bytes,
               max(id) FILTER (WHERE phase = 'ended' AND id <= coalesce(p_highest_watermark, id)) AS newest,
               max(started_at) FILTER (WHERE mode <> 'manual') AS last_run_at
        FROM unnest(p_offered) GROUP BY workflow_id
    ) r WHERE (w.source, w.workflow_id) = (p_source, r.workflow_id);
    GET DIAGNOSTICS changed = ROW_COUNT;
    PERFORM puller._expect_rows(
        'pull_state', (SELECT count(DISTINCT workflow_id) FROM unnest(p_offered)), changed);
END $$;

-- Opens and resolves the incidents about the payloads that were written since this revision.
CREATE FUNCTION puller._update_payload_incidents(p_after_revision bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE puller._incidents SET state = 'resolved' WHERE ctid = ANY (ARRAY(
        SELECT i.ctid FROM puller._executions e, LATERAL (   -- OFFSET 0: one lookup for each execution
            SELECT ctid, * FROM puller._incidents WHERE execution_id = e.execution_id OFFSET 0) i
        WHERE e.revision > p_after_revision AND i.archive_id = e.id AND i.state = 'open' AND CASE i.kind
            WHEN 'payload_missing' THEN i.reason IS DISTINCT FROM e.missing
            WHEN 'erased_person_seen' THEN NOT e.erased_person_returned END));
    PERFORM puller._open_incidents(jsonb_agg(jsonb_build_object(
        'kind', 'payload_missing', 'source', source, 'execution_id', execution_id, 'archive_id', id,
        'workflow_id', workflow_id, 'reason', missing)) FILTER (WHERE missing <> 'expired'))
    FROM puller._executions WHERE revision > p_after_revision;
END $$;

-- p_payloads has one line for each of p_records, which were fetched p_age_ms ago. Archive, log,
-- queue and watermark change together. The watermark stops at p_highest_watermark, if given.
-- Returns the number of events, and the revision of each new row by n8n's id. Returns null,
-- and writes nothing, if somebody was erased or readmitted since p_privacy_version.
CREATE FUNCTION puller._archive_executions(
    p_source text, p_records jsonb, p_payloads text, p_definitions jsonb, p_redaction text,
    p_privacy_version bigint, p_age_ms bigint, p_highest_watermark bigint
) RETURNS jsonb LANGUAGE plpgsql
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    fetched_at timestamptz := clock_timestamp() - p_age_ms * interval '1 ms';
    fetched puller._record[] := ARRAY(
        SELECT r FROM jsonb_populate_recordset(NULL::puller._record, p_records) r
        WHERE phase <> 'active' ORDER BY id);
    payloads text[] := string_to_array(p_payloads, E'\n', 'null');
    offered puller._record[];
    written puller._record[];
    met record;
    last_revision bigint;
    last_position bigint;
BEGIN
    PERFORM puller._lock_for_writing();
    IF p_privacy_version <> (SELECT version FROM puller._privacy) THEN
        RETURN NULL;
    END IF;
    last_position := (SELECT coalesce(max(position), 0) FROM puller._events);
    PERFORM puller._record_listing(p_source, p_records, p_will_archive => true);
    last_revision := (SELECT coalesce(max(revision), 0) FROM puller._executions);

    offered := puller._without_stale_snapshots(p_source, fetched);
    PERFORM puller._store_definitions(p_source, p_definitions, p_redaction);
    met := puller._update_known_executions(p_source, offered, payloads, p_redaction, fetched_at);
    PERFORM puller._insert_executions(
        p_source, ARRAY(SELECT r FROM unnest(offered) r WHERE id <> ALL (met.known)), payloads, p_redaction);
    PERFORM puller._log_ends(last_revision, met.logged);
    PERFORM puller._inherit_callers(last_revision);   -- only now, as it gives older rows a new revision

    written := ARRAY(SELECT r FROM unnest(offered) r WHERE id <> ALL (met.known) OR id = ANY (met.updated));
    PERFORM puller._take_off_queue(p_source, fetched, written, fetched_at);
    PERFORM puller._advance_workflows(p_source, offered, p_highest_watermark);
    PERFORM puller._record_definition(p_source, workflow_id, p_definitions -> definition::text, ran_at)
    FROM (SELECT workflow_id, definition, max(coalesce(first_run_at, started_at)) AS ran_at
          FROM unnest(written) WHERE definition IS NOT NULL GROUP BY 1, 2) d;

    PERFORM puller._update_payload_incidents(last_revision);
    IF met.ended_again <> '{}' THEN
        PERFORM puller._open_incidents(jsonb_agg(jsonb_build_object(
            'kind', 'source_changed', 'source', p_source, 'execution_id', id, 'reason', 'ended_again'
        )), p_happened_again => true) FROM unnest(met.ended_again) id;
    END IF;

    RETURN jsonb_build_object(
        'events', (SELECT count(*) FROM puller._events WHERE position > last_position),
        'revisions', (SELECT coalesce(jsonb_object_agg(execution_id, revision), '{}') FROM puller._executions
                      WHERE revision > last_revision AND revision = id));
END $$;
