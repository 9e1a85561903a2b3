-- Accounting for every id.
--
-- n8n takes ids from one sequence, so seeing id N proves that all below it were issued.
-- _record_listing keeps one invariant in every transaction: each id up to the source's
-- highest_seen_id is archived, queued, lost, or in a hole. A pull that stops at any point
-- therefore forgets no id.

-- An execution as a listing shows it. The core decides the phase: active, waiting or ended.
CREATE TYPE puller._summary AS (
    id bigint, workflow_id text, status text, phase text, mode text, retry_of bigint,
    retry_success_id bigint, started_at timestamptz, stopped_at timestamptz, wait_till timestamptz,
    status_is_guessed boolean   -- an old listing tells only a success from any other end
);

-- Compares what n8n shows with the ended executions in the archive.
--   held        the ids of which n8n says nothing new
--   reissued    the ids that now name another execution. Null if there are none.
--   shown_rows  the archive ids of `held`
-- An open summary of an execution that has ended is stale, or n8n was restored and will run the rest
-- of it again. It is not `held`, so it is queued, and the next recheck tells which.
CREATE FUNCTION puller._match_with_archive(
    p_source text, p_seen puller._summary[], OUT held bigint[], OUT reissued bigint[], OUT shown_rows bigint[]
) LANGUAGE plpgsql AS $$
BEGIN
    SELECT coalesce(array_agg(s.id) FILTER (WHERE a.unchanged_row IS NOT NULL), '{}'),
           array_agg(s.id) FILTER (WHERE NOT a.is_same),
           coalesce(array_agg(a.unchanged_row) FILTER (WHERE a.unchanged_row IS NOT NULL), '{}')
    INTO held, reissued, shown_rows
    FROM unnest(p_seen) s, LATERAL (
        SELECT bool_or(is_same) AS is_same,
               max(id) FILTER (WHERE is_same AND s.phase = 'ended' AND NOT has_started_since AND has_same_end)
                   AS unchanged_row
        FROM (
            SELECT e.id, e.started_at IS NULL AND s.started_at IS NOT NULL AS has_started_since,
                   puller._has_same_end(e.status, e.stopped_at, s.status, s.stopped_at, s.status_is_guessed)
                       AS has_same_end,
                   e.workflow_id = s.workflow_id AND CASE s.phase
                       WHEN 'ended'
                       THEN puller._has_same_start(e.started_at, e.stopped_at, s.started_at, s.stopped_at)
                       ELSE s.started_at <= greatest(e.started_at, e.stopped_at)
                            OR e.started_at IS NULL AND s.started_at IS NOT NULL END AS is_same
            FROM puller._executions e
            WHERE e.source = p_source AND e.execution_id = s.id AND e.phase = 'ended') stored
    ) a;
END $$;

-- Marks a queued execution as lost if n8n has reissued its id. Removes a lost execution from _lost if n8n shows
-- it again.
CREATE FUNCTION puller._update_losses(p_source text, p_seen puller._summary[], p_ids bigint[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- Another execution has taken a queued id, so the queued one will never come.
    PERFORM puller._mark_lost(p_source, array_agg(s.id))
    FROM unnest(p_seen) s JOIN puller._queue q ON q.execution_id = s.id
    WHERE q.source = p_source AND q.execution_id = ANY (p_ids) AND (
        q.workflow_id <> s.workflow_id
        OR q.phase = 'ended' AND q.started_at <> s.started_at AND (s.phase = 'ended' OR s.started_at > q.stopped_at))
    HAVING count(*) > 0;

    WITH found AS (
        DELETE FROM puller._lost l USING unnest(p_seen) s
        WHERE l.source = p_source AND l.execution_id = ANY (p_ids)
          AND (l.execution_id, l.workflow_id) = (s.id, s.workflow_id)
          AND (l.started_at IS NULL OR l.started_at = s.started_at)
        RETURNING l.execution_id, l.workflow_id
    )
    UPDATE puller._incidents i SET state = 'resolved' FROM found f
    WHERE (i.source, i.execution_id, i.kind, i.workflow_id)
        = (p_source, f.execution_id, 'executions_lost', f.workflow_id);
END $$;

-- Queues those of p_seen whose ids are p_wanted. Returns the ids that are new, or in a new phase.
CREATE FUNCTION puller._add_to_queue(p_source text, p_seen puller._summary[], p_wanted bigint[])
RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    began timestamptz := clock_timestamp();
    news bigint[];
BEGIN
    WITH queued AS (
        INSERT INTO puller._queue AS q (source, execution_id, workflow_id, status, phase, mode,
                                        retry_of, started_at, stopped_at, wait_till, due_at)
        SELECT p_source, id, workflow_id, status, phase, mode, retry_of, started_at, stopped_at,
               wait_till, CASE WHEN phase <> 'active' THEN clock_timestamp() END
        FROM unnest(p_seen) WHERE id = ANY (p_wanted)
        ON CONFLICT (source, execution_id) DO UPDATE SET
            status = excluded.status, phase = excluded.phase, started_at = excluded.started_at,
            stopped_at = excluded.stopped_at, wait_till = excluded.wait_till,
            checked_at = excluded.checked_at,
            noticed_at = CASE q.phase WHEN excluded.phase THEN q.noticed_at
                                      ELSE excluded.noticed_at END,
            attempts = CASE q.phase WHEN excluded.phase THEN q.attempts ELSE 0 END,
            due_at = CASE WHEN (q.phase, q.status, q.stopped_at) IS NOT DISTINCT FROM
                               (excluded.phase, excluded.status, excluded.stopped_at)
                          THEN q.due_at ELSE excluded.due_at END
        WHERE q.phase <> 'ended' OR excluded.phase <> 'ended' OR q.status <> excluded.status
        RETURNING execution_id, noticed_at >= began AS is_new
    )
    SELECT array_agg(execution_id) FILTER (WHERE is_new) INTO news FROM queued;
    PERFORM puller._expect_rows('pull_state', cardinality(p_wanted), count(*))
    FROM puller._queue WHERE source = p_source AND execution_id = ANY (p_wanted);
    RETURN coalesce(news, '{}');
END $$;

-- Marks the failures that n8n can no longer retry: the listing leaves the execution out, or its id now names
-- another execution. A recently crashed execution is exempt, because in queue mode the listing hides it for
-- some minutes while it is still in the queue.
CREATE FUNCTION puller._mark_pruned_failures(
    p_source text, p_ids bigint[], p_shown_rows bigint[], p_held_or_reissued bigint[],
    p_passed_from bigint, p_passed_below bigint
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE puller._failures SET is_pruned = false WHERE archive_id = ANY (p_shown_rows) AND is_pruned;
    UPDATE puller._failures SET is_pruned = true
    WHERE source = p_source AND NOT is_pruned AND execution_id = ANY (p_held_or_reissued)
      AND archive_id <> ALL (p_shown_rows);
    UPDATE puller._failures f SET is_pruned = true
    WHERE source = p_source AND NOT is_pruned AND execution_id <> ALL (p_ids)
      AND execution_id >= p_passed_from AND execution_id < coalesce(p_passed_below, 1::bigint << 62)
      AND (failed_at < clock_timestamp() - interval '15 minutes'
           OR (SELECT status FROM puller._executions WHERE id = f.archive_id) <> 'crashed');
END $$;

-- Records executions that n8n has shown, and queues those that must be fetched. If they are a page of the
-- unfiltered listing, that page covers the ids from p_passed_from (included) to p_passed_below (excluded).
-- Returns the ids that are new to the queue, or in a new phase. With p_will_archive, ended executions are not
-- queued, because the caller archives them at once. The function's generic plans are cached, so they must still
-- use indexes when the tables have grown.
CREATE FUNCTION puller._record_listing(
    p_source text, p_summaries jsonb, p_passed_from bigint DEFAULT NULL,
    p_passed_below bigint DEFAULT NULL, p_will_archive boolean DEFAULT false
) RETURNS jsonb LANGUAGE plpgsql
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    seen puller._summary[] := ARRAY(
        SELECT DISTINCT ON (id) s FROM jsonb_populate_recordset(NULL::puller._summary, p_summaries) s);
    ids bigint[] := ARRAY(SELECT id FROM unnest(seen));
    passed int8range := CASE WHEN p_passed_from IS NULL THEN 'empty'
                             ELSE int8range(p_passed_from, p_passed_below) END;
    matched record;
    news bigint[];
BEGIN
    PERFORM puller._lock_for_writing();
    matched := puller._match_with_archive(p_source, seen);
    IF matched.reissued IS NOT NULL THEN
        PERFORM puller._record_reissue(p_source, matched.reissued);
    END IF;
    PERFORM puller._update_holes(p_source, ids, passed);
    PERFORM puller._update_losses(p_source, seen, ids);

    INSERT INTO puller._workflows (source, workflow_id)
    SELECT DISTINCT p_source, workflow_id FROM unnest(seen) ON CONFLICT DO NOTHING;
    news := puller._add_to_queue(p_source, seen, ARRAY(
        SELECT id FROM unnest(seen) WHERE id <> ALL (matched.held) AND NOT (p_will_archive AND phase = 'ended')));
    DELETE FROM puller._queue
    WHERE source = p_source AND execution_id = ANY (matched.held) AND phase <> 'ended';

    -- A restored n8n issues ids again. So a claim also names its execution's start, or its stop if it never started.
    INSERT INTO puller._retry_claims (source, execution_id, retry_id, started_at)
    SELECT p_source, id, retry_success_id, coalesce(started_at, stopped_at, '-infinity')
    FROM unnest(seen) WHERE retry_success_id IS NOT NULL
    ON CONFLICT DO NOTHING;
    PERFORM puller._mark_pruned_failures(
        p_source, ids, matched.shown_rows, matched.held || matched.reissued, p_passed_from, p_passed_below);
    RETURN to_jsonb(news);
END $$;

-- The state that a tick's listing starts from. The tick lists down to highest_seen_id, or further down to the
-- lowest hole that is unlisted or whose executions may still appear. Holes that a running sweep has yet to
-- reach are left to the sweep.
CREATE FUNCTION puller._get_listing_position(p_source text) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT jsonb_build_object(
            'highest_seen_id', highest_seen_id,
            'list_down_to', least(highest_seen_id, (
                SELECT min(first_id) FROM (
                    SELECT first_id FROM puller._holes WHERE source = p_source AND state = 'unlisted'
                    UNION ALL
                    SELECT first_id FROM puller._holes
                    WHERE source = p_source AND may_appear_until >= coalesce(listed_at, '-infinity')
                ) holes WHERE sweep_cursor IS NULL OR first_id >= sweep_lowest_id)),
            'watermark', (SELECT coalesce(max(watermark), 0) FROM puller._workflows WHERE source = p_source),
            'sweep_cursor', sweep_cursor,
            'sweep_lowest_id', sweep_lowest_id,
            'sweep_is_due', swept_at IS NULL
                OR swept_at < clock_timestamp() - puller._get_setting('sweep_every')::interval)
        FROM puller._sources WHERE source = p_source);
END $$;

-- Executions below this id that failed in the half hour before the last tick, or since. In queue mode n8n may
-- still change their status. The highest id comes first.
CREATE FUNCTION puller._get_recent_failures(p_source text, p_below bigint) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT coalesce(jsonb_agg(execution_id ORDER BY execution_id DESC), '[]') FROM puller._executions
        WHERE source = p_source AND status IN ('error', 'crashed', 'canceled') AND execution_id < p_below
          AND stopped_at > (SELECT coalesce(listed_at, now()) - interval '30 minutes'
                            FROM puller._sources WHERE source = p_source));
END $$;

-- Records the sweep's progress. A null cursor means that the sweep has finished.
CREATE FUNCTION puller._record_sweep(p_source text, p_cursor text, p_lowest_id bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM puller._lock_for_writing();
    UPDATE puller._sources SET sweep_cursor = p_cursor, sweep_lowest_id = p_lowest_id,
        swept_at = CASE WHEN p_cursor IS NULL THEN clock_timestamp() END
    WHERE source = p_source;
END $$;

CREATE FUNCTION puller._restart_sweep(p_source text) RETURNS void LANGUAGE sql AS $$
    SELECT puller._lock_for_writing();
    UPDATE puller._sources SET sweep_cursor = NULL, swept_at = NULL WHERE source = p_source;
$$;

-- A tick has finished its listing. p_has_shrunk means that n8n has lost its newest executions. After a week
-- without executions that raises no alarm, because n8n may have pruned everything. Otherwise n8n may have been
-- restored from a backup, and a sweep finds the executions that are open again.
CREATE FUNCTION puller._finish_listing(p_source text, p_tick bigint, p_has_shrunk boolean)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM puller._lock_for_writing();
    UPDATE puller._sources SET
        listed_at = (SELECT started_at FROM puller._pulls WHERE id = p_tick),
        shrunk_at = CASE WHEN p_has_shrunk THEN shrunk_at END
    WHERE source = p_source;
    IF p_has_shrunk THEN
        UPDATE puller._sources SET shrunk_at = clock_timestamp(), swept_at = NULL
        WHERE source = p_source AND shrunk_at IS NULL AND EXISTS (
            SELECT FROM puller._workflows
            WHERE source = p_source AND greatest(served_at, last_run_at) > now() - interval '6 days');
    END IF;
END $$;

-- For `puller verify`: where each ended execution of a listing stands in the store.
CREATE FUNCTION puller._compare_listing(p_source text, p_summaries jsonb) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT coalesce(jsonb_agg(jsonb_build_array(s.id, CASE
        WHEN e.has_same_end THEN 'stored'
        WHEN NOT e.has_same_end THEN 'changed'
        WHEN EXISTS (SELECT FROM puller._queue q
                     WHERE (q.source, q.execution_id) = (p_source, s.id)) THEN 'queued'
        WHEN coalesce(s.stopped_at, s.started_at)
             >= (SELECT listed_at FROM puller._sources WHERE source = p_source) THEN 'newer'
        ELSE 'missing' END)), '[]')
    FROM jsonb_populate_recordset(NULL::puller._summary, p_summaries) s, LATERAL (
        SELECT bool_or(puller._has_same_end(status, stopped_at, s.status, s.stopped_at, s.status_is_guessed)
                       IS TRUE) AS has_same_end
        FROM puller._executions
        WHERE (source, execution_id, workflow_id, phase) = (p_source, s.id, s.workflow_id, 'ended')
          AND puller._has_same_start(started_at, stopped_at, s.started_at, s.stopped_at)) e
    WHERE s.phase = 'ended'
$$;
