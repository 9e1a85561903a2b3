-- Executions that n8n no longer has, and ids that it has issued twice.

-- Queued executions that n8n has dropped. One may be in the archive even so: it was unreadable,
-- it was queued for a correction, or a summary from before its start reached us after its end.
CREATE FUNCTION puller._mark_lost(p_source text, p_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    incidents jsonb;
BEGIN
    PERFORM puller._lock_for_writing();
    WITH gone AS (
        DELETE FROM puller._queue WHERE source = p_source AND execution_id = ANY (p_ids) RETURNING *
    ), lost AS (
        INSERT INTO puller._lost (source, execution_id, workflow_id, status, started_at)
        SELECT p_source, execution_id, workflow_id, status, CASE phase WHEN 'ended' THEN started_at END
        FROM gone g WHERE NOT EXISTS (
            SELECT FROM puller._with_execution_id(p_source, g.execution_id) e
            WHERE e.workflow_id = g.workflow_id
              AND e.phase = 'ended' AND (e.started_at = g.started_at) IS NOT FALSE)
        ON CONFLICT DO NOTHING RETURNING execution_id
    )
    -- An execution that is not to be saved is open and then gone. That is a gap, but no alarm.
    -- A setting of the whole instance shows only in that no success is ever saved.
    SELECT jsonb_agg(jsonb_build_object('kind', 'executions_lost', 'source', source,
                                        'execution_id', execution_id, 'workflow_id', workflow_id))
    INTO incidents
    FROM gone JOIN lost USING (execution_id) JOIN puller._workflows w USING (source, workflow_id)
    WHERE phase = 'ended'
       OR phase = 'waiting' AND mode <> 'manual' AND w.discards_executions IS NOT TRUE
          AND EXISTS (SELECT FROM puller._executions WHERE source = p_source AND status = 'success');
    PERFORM puller._open_incidents(incidents, p_happened_again => true);

    UPDATE puller._executions
    SET phase = 'vanished', status = 'vanished', revision = nextval('puller._revisions')
    WHERE source = p_source AND execution_id = ANY (p_ids) AND phase = 'waiting';
END $$;

-- These ids now name other executions than the ones we hold: n8n was restored or replaced.
-- All ids from there on must be accounted for anew.
CREATE FUNCTION puller._record_reissue(p_source text, p_ids bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    known puller._sources := (SELECT s FROM puller._sources s WHERE source = p_source);
    lowest bigint := (SELECT min(id) FROM unnest(p_ids) id);
BEGIN
    IF EXISTS (SELECT FROM puller._executions
               WHERE source = p_source AND execution_id = ANY (p_ids) AND phase = 'ended'
                 AND stored_at > coalesce(known.reissued_at, '-infinity')) THEN
        UPDATE puller._sources
        SET highest_seen_id = lowest - 1, reissued_from = lowest, reissued_at = clock_timestamp(),
            swept_at = NULL, sweep_cursor = NULL, shrunk_at = NULL
        WHERE source = p_source;
        UPDATE puller._workflows SET watermark = 0 WHERE source = p_source AND watermark >= lowest;
        UPDATE puller._holes SET state = 'unlisted', probe_at = clock_timestamp()
        WHERE source = p_source AND first_id >= lowest;
        PERFORM puller._open_incidents(jsonb_build_array(jsonb_build_object(
            'kind', 'source_changed', 'source', p_source, 'execution_id', lowest)), true);
    ELSIF lowest < known.reissued_from THEN
        PERFORM puller._open_holes(p_source, lowest, known.reissued_from - 1);
        UPDATE puller._sources SET reissued_from = lowest WHERE source = p_source;
    END IF;
END $$;

-- Most holes are unsaved executions. But if n8n has pruned the newest that we hold while we were
-- away for over an hour, the lowest new hole is what its pruning took.
CREATE FUNCTION puller._record_outage_loss(p_source text, p_tick bigint) RETURNS void
LANGUAGE sql AS $$
    SELECT puller._open_incidents(jsonb_build_array(jsonb_build_object(
        'kind', 'executions_lost', 'source', p_source, 'execution_id', first_id, 'reason', 'outage',
        'detail', format('ids %s to %s', first_id, last_id))))
    FROM (
        SELECT first_id, last_id FROM puller._holes h JOIN puller._sources s USING (source)
        WHERE source = p_source AND h.state = 'unprobed'
          AND h.may_appear_until > s.listed_at + interval '15 minutes'
          AND s.listed_at < (SELECT started_at FROM puller._pulls WHERE id = p_tick) - interval '1 hour'
        ORDER BY first_id LIMIT 1
    ) lowest
$$;

CREATE FUNCTION puller._record_unsupported(p_source text, p_workflows_by_id jsonb) RETURNS void
LANGUAGE sql AS $$
    SELECT puller._lock_for_writing();
    INSERT INTO puller._unsupported (source, listed_id, workflow_id)
    SELECT p_source, key, value FROM jsonb_each_text(p_workflows_by_id) ON CONFLICT DO NOTHING;
$$;
