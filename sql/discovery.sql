-- Accounting for every id.
--
-- n8n takes ids from one sequence, so seeing id N proves that all below it were issued. _see keeps
-- one invariant in every transaction: each id up to the source's mark is archived, queued, lost,
-- or in a hole. A pull that stops at any point therefore forgets no id.

-- Take note of executions that n8n has shown. If they are a page of the unfiltered listing, it
-- passed over the ids from listed_from up to, and without, listed_below.
-- Returns the ids that were news. With `storing`, the caller archives the ended ones at once.
-- Like _store, it keeps its plans, and they must still use indexes when the tables have grown.
CREATE OR REPLACE FUNCTION puller._see(
    src text, sightings jsonb, listed_from bigint DEFAULT NULL, listed_below bigint DEFAULT NULL,
    storing boolean DEFAULT false
) RETURNS jsonb LANGUAGE plpgsql
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    seen puller._sighting[] := ARRAY(
        SELECT DISTINCT ON (id) s FROM jsonb_populate_recordset(NULL::puller._sighting, sightings) s);
    ids bigint[] := ARRAY(SELECT id FROM unnest(seen));
    held bigint[];
    reused bigint[];
    wanted bigint[];
    fresh bigint[];
    began timestamptz := clock_timestamp();
BEGIN
    PERFORM puller._lock();

    SELECT coalesce(array_agg(s.id) FILTER (WHERE a.same), '{}'),
           array_agg(s.id) FILTER (WHERE NOT a.same)
    INTO held, reused
    FROM unnest(seen) s, LATERAL (
        -- An open sighting of an execution that has ended is stale, not another execution.
        SELECT bool_or(e.workflow_id = s.workflow_id AND CASE s.phase
                   WHEN 'ended' THEN e.started_at IS NOT DISTINCT FROM s.started_at
                   ELSE s.started_at <= greatest(e.started_at, e.stopped_at) END) AS same
        FROM puller._executions e WHERE e.source = src AND e.execution_id = s.id AND e.ended
    ) a;
    IF reused IS NOT NULL THEN
        PERFORM puller._note_reissue(src, reused);
    END IF;
    PERFORM puller._account(src, ids, CASE WHEN listed_from IS NULL THEN 'empty'
                                           ELSE int8range(listed_from, listed_below) END);

    -- Another execution has taken a queued id, so the queued one will never come.
    PERFORM puller._gone(src, jsonb_agg(s.id))
    FROM unnest(seen) s JOIN puller._queue q ON q.execution_id = s.id
    WHERE q.source = src AND q.execution_id = ANY (ids) AND (
        q.workflow_id <> s.workflow_id
        OR q.phase = 'ended' AND s.phase = 'ended' AND q.started_at <> s.started_at)
    HAVING count(*) > 0;

    WITH found AS (
        DELETE FROM puller._lost l USING unnest(seen) s
        WHERE l.source = src AND l.execution_id = ANY (ids)
          AND (l.execution_id, l.workflow_id) = (s.id, s.workflow_id)
          AND (l.started_at IS NULL OR l.started_at = s.started_at)
        RETURNING l.execution_id, l.workflow_id
    )
    UPDATE puller._incidents i SET open = false FROM found f
    WHERE (i.source, i.execution_id, i.kind, i.workflow_id)
        = (src, f.execution_id, 'executions_lost', f.workflow_id);

    INSERT INTO puller._workflows (source, workflow_id)
    SELECT DISTINCT src, workflow_id FROM unnest(seen) ON CONFLICT DO NOTHING;

    wanted := ARRAY(
        SELECT id FROM unnest(seen) WHERE id <> ALL (held) AND NOT (storing AND phase = 'ended'));
    WITH queued AS (
        INSERT INTO puller._queue AS q (source, execution_id, workflow_id, status, phase, mode,
                                        retry_of, started_at, stopped_at, wait_till, due_at)
        SELECT src, id, workflow_id, status, phase, mode, retry_of, started_at, stopped_at,
               wait_till, CASE WHEN phase <> 'active' THEN clock_timestamp() END
        FROM unnest(seen) WHERE id = ANY (wanted)
        ON CONFLICT (source, execution_id) DO UPDATE SET
            status = excluded.status, phase = excluded.phase, started_at = excluded.started_at,
            stopped_at = excluded.stopped_at, wait_till = excluded.wait_till,
            checked_at = excluded.checked_at,
            noticed_at = CASE q.phase WHEN excluded.phase THEN q.noticed_at
                                      ELSE excluded.noticed_at END,
            attempts = CASE q.phase WHEN excluded.phase THEN q.attempts ELSE 0 END,
            due_at = CASE WHEN (q.phase, q.stopped_at)
                               IS NOT DISTINCT FROM (excluded.phase, excluded.stopped_at)
                          THEN q.due_at ELSE excluded.due_at END
        WHERE q.phase <> 'ended' OR excluded.phase <> 'ended'
        RETURNING execution_id, noticed_at >= began AS is_new
    )
    SELECT array_agg(execution_id) FILTER (WHERE is_new) INTO fresh FROM queued;
    PERFORM puller._expect_rows('pull_state', cardinality(wanted), count(*))
    FROM puller._queue WHERE source = src AND execution_id = ANY (wanted);

    DELETE FROM puller._queue
    WHERE source = src AND execution_id = ANY (held) AND phase <> 'ended';

    PERFORM puller._close_failures(src, id, workflow_id) FROM unnest(seen) WHERE retried;
    RETURN to_jsonb(coalesce(fresh, '{}'));
END $$;

-- Raise the mark to the highest of these ids, and cut them out of the holes.
CREATE OR REPLACE FUNCTION puller._account(src text, ids bigint[], passed int8range)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    shown int8multirange := coalesce(
        (SELECT range_agg(int8range(id, id, '[]')) FROM unnest(ids) id), '{}');
    touched int8range := range_merge(shown + multirange(passed));
    top bigint := upper(shown) - 1;
    old_mark bigint := (SELECT mark FROM puller._sources WHERE source = src);
BEGIN
    IF top > old_mark THEN
        PERFORM puller._open_holes(src, old_mark + 1, top);
        UPDATE puller._sources SET mark = top WHERE source = src;
    END IF;

    WITH cut AS (
        DELETE FROM puller._holes h
        WHERE source = src AND last_id >= lower(touched)
          AND last_id <= coalesce((SELECT min(last_id) FROM puller._holes
                                   WHERE source = src AND last_id >= upper(touched)), h.last_id)
          AND (int8range(first_id, last_id, '[]') && shown
               OR NOT listed AND int8range(first_id, last_id, '[]') && passed)
        RETURNING h.*, multirange(int8range(first_id, last_id, '[]')) - shown AS rest
    )
    INSERT INTO puller._holes (source, first_id, last_id, listed, probed, recent, noticed_at, probe_at)
    SELECT src, lower(piece), upper(piece) - 1, part.listed, probed, recent, noticed_at, probe_at
    FROM cut,
         LATERAL (VALUES (rest * multirange(passed), true),
                         (rest - multirange(passed), cut.listed)) part (pieces, listed),
         unnest(pieces) piece;
END $$;

CREATE OR REPLACE FUNCTION puller._open_holes(src text, lowest bigint, highest bigint)
RETURNS void LANGUAGE sql AS $$
    INSERT INTO puller._holes (source, first_id, last_id)
    SELECT src, lower(piece), upper(piece) - 1
    FROM unnest(multirange(int8range(lowest, highest, '[]')) - (
        SELECT coalesce(range_agg(int8range(first_id, last_id, '[]')), '{}')
        FROM puller._holes WHERE source = src AND last_id >= lowest)) piece
$$;

-- These ids now name other executions than the ones we hold: n8n was restored or replaced.
-- All ids from there on must be accounted for anew.
CREATE OR REPLACE FUNCTION puller._note_reissue(src text, ids bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    known puller._sources := (SELECT s FROM puller._sources s WHERE source = src);
    lowest bigint := (SELECT min(id) FROM unnest(ids) id);
BEGIN
    IF EXISTS (SELECT FROM puller._executions
               WHERE source = src AND execution_id = ANY (ids) AND ended
                 AND stored_at > coalesce(known.reissued_at, '-infinity')) THEN
        UPDATE puller._sources
        SET mark = lowest - 1, reissued_from = lowest, reissued_at = clock_timestamp(),
            swept_at = NULL, sweep_cursor = NULL, shrunk_at = NULL
        WHERE source = src;
        UPDATE puller._workflows SET watermark = 0 WHERE source = src AND watermark >= lowest;
        UPDATE puller._holes SET listed = false, probed = false, probe_at = clock_timestamp()
        WHERE source = src AND first_id >= lowest;
        INSERT INTO puller._incidents (source, execution_id, kind)
        VALUES (src, lowest, 'source_changed')
        ON CONFLICT ON CONSTRAINT _incidents_pkey
        DO UPDATE SET open = true, occurred_at = excluded.occurred_at;
    ELSIF lowest < known.reissued_from THEN
        PERFORM puller._open_holes(src, lowest, known.reissued_from - 1);
        UPDATE puller._sources SET reissued_from = lowest WHERE source = src;
    END IF;
END $$;

-- Queued executions that n8n no longer has. One may be in the archive even so: it was unreadable,
-- or a sighting from before its start reached us after its end.
CREATE OR REPLACE FUNCTION puller._gone(src text, ids jsonb) RETURNS void LANGUAGE sql AS $$
    SELECT puller._lock();
    WITH gone AS (
        DELETE FROM puller._queue
        WHERE source = src AND execution_id = ANY (ARRAY(SELECT jsonb_array_elements(ids)::bigint))
        RETURNING *
    ), lost AS (
        INSERT INTO puller._lost (source, execution_id, workflow_id, status, started_at)
        SELECT src, execution_id, workflow_id, status, CASE phase WHEN 'ended' THEN started_at END
        FROM gone g WHERE NOT EXISTS (
            SELECT FROM puller._executions e
            WHERE (e.source, e.execution_id, e.workflow_id) = (src, g.execution_id, g.workflow_id)
              AND e.ended AND (g.started_at IS NULL OR e.started_at = g.started_at))
        ON CONFLICT DO NOTHING RETURNING execution_id
    )
    -- An execution that is not to be saved is open and then gone. That is a gap, but no alarm.
    -- A setting of the whole instance shows only in that no success is ever saved.
    INSERT INTO puller._incidents (source, execution_id, kind, workflow_id)
    SELECT src, execution_id, 'executions_lost', workflow_id
    FROM gone JOIN lost USING (execution_id) JOIN puller._workflows w USING (source, workflow_id)
    WHERE phase = 'ended' OR phase = 'waiting' AND mode <> 'manual' AND w.discards IS NOT TRUE
        AND EXISTS (SELECT FROM puller._executions WHERE source = src AND status = 'success')
    ON CONFLICT ON CONSTRAINT _incidents_pkey DO UPDATE SET open = true;
$$;

-- Where a tick starts from. It lists down to the floor: the mark, or the lowest hole that is
-- recent or unlisted, unless the sweep is on its way there.
CREATE OR REPLACE FUNCTION puller._bearings(src text) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object(
        'mark', mark,
        'floor', least(mark, (
            SELECT min(first_id) FROM puller._holes h
            WHERE h.source = src AND (recent OR NOT listed)
              AND (sweep_cursor IS NULL OR first_id >= sweep_below))),
        'watermark', (SELECT coalesce(max(watermark), 0) FROM puller._workflows WHERE source = src),
        'sweep_cursor', sweep_cursor,
        'sweep_below', sweep_below,
        'sweep_due', swept_at IS NULL
            OR swept_at < clock_timestamp() - puller._setting('sweep_every')::interval)
    FROM puller._sources WHERE source = src
$$;

-- The sweep has come this far. With no cursor, it is through.
CREATE OR REPLACE FUNCTION puller._swept(src text, next_cursor text, below bigint) RETURNS void
LANGUAGE sql AS $$
    SELECT puller._lock();
    UPDATE puller._sources SET sweep_cursor = next_cursor, sweep_below = below,
        swept_at = CASE WHEN next_cursor IS NULL THEN clock_timestamp() END
    WHERE source = src;
$$;

CREATE OR REPLACE FUNCTION puller._restart_sweep(src text) RETURNS void LANGUAGE sql AS $$
    SELECT puller._lock();
    UPDATE puller._sources SET sweep_cursor = NULL, swept_at = NULL WHERE source = src;
$$;

-- A tick has finished its listing. n8n has shrunk if its newest id is below ours, unless it has
-- merely pruned everything after a quiet week.
CREATE OR REPLACE FUNCTION puller._listed(src text, pull bigint, shrunk boolean, overtaken boolean)
RETURNS void LANGUAGE sql AS $$
    SELECT puller._lock();
    SELECT puller._note_outage_loss(src, pull) WHERE overtaken;
    UPDATE puller._sources SET
        listed_at = (SELECT started_at FROM puller._pulls WHERE id = pull),
        shrunk_at = CASE WHEN shrunk THEN coalesce(shrunk_at, (
            SELECT clock_timestamp() FROM puller._workflows
            WHERE source = src AND greatest(served_at, last_run_at) > now() - interval '6 days'
            LIMIT 1)) END
    WHERE source = src;
    UPDATE puller._holes SET recent = false
    WHERE source = src AND recent AND noticed_at
        < (SELECT started_at FROM puller._pulls WHERE id = pull) - interval '15 minutes';
$$;
