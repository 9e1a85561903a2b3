-- A filter on puller.executions.client reads back through all clients' executions until it has enough.
-- This function reads each of the client's paths from an index instead.
--
-- It runs as its owner, because row security allows no index condition on a hash. Postgres expects one row
-- on each path, and would sort a path's whole history if sorting were not switched off. The last
-- sort then looks so costly that JIT must be off too.
CREATE OR REPLACE FUNCTION puller.newest_executions(
    client text, most integer DEFAULT 50, statuses text[] DEFAULT NULL, source text DEFAULT NULL,
    workflow_id text DEFAULT NULL, since timestamptz DEFAULT '-infinity', before timestamptz DEFAULT 'infinity',
    before_id bigint DEFAULT 0
) RETURNS TABLE (id bigint, at timestamptz)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_sort = off SET jit = off AS $$
    WITH paths AS MATERIALIZED (
        SELECT p.source, p.workflow_id, callers, hash_array(ARRAY[p.source, p.workflow_id] || callers) AS hash
        FROM puller._clients_shown p
        WHERE p.client = newest_executions.client AND (SELECT newest_executions.client = ANY (puller._clients_of_caller())) IS NOT FALSE
          AND p.source = coalesce(newest_executions.source, p.source)
          AND p.workflow_id = coalesce(newest_executions.workflow_id, p.workflow_id)
    )
    SELECT newest.* FROM paths p, (VALUES (true), (false)) outcomes (has_succeeded), LATERAL (
        SELECT id, started_at FROM puller._executions e
        -- With a plain =, Postgres could read the index of all start times instead. ANY rules that out.
        WHERE hash_array(ARRAY[e.source, e.workflow_id] || e.callers) = ANY (ARRAY[p.hash])
          AND (status = 'success') = has_succeeded
          AND started_at >= coalesce(since, '-infinity') AND started_at <= coalesce(before, 'infinity')
          AND (e.source, e.workflow_id, e.callers) IS NOT DISTINCT FROM (p.source, p.workflow_id, p.callers)
          AND (statuses IS NULL OR status = ANY (statuses))
          AND (started_at < coalesce(before, 'infinity') OR id < before_id)
        ORDER BY hash_array(ARRAY[e.source, e.workflow_id] || e.callers) DESC, status = 'success' DESC,
                 started_at DESC, id DESC
        LIMIT most) newest
    WHERE statuses IS NULL OR has_succeeded IN (SELECT unnest(statuses) = 'success')
    UNION ALL
    SELECT id, at FROM puller._executions e, coalesce(stopped_at, 'epoch') at
    WHERE started_at IS NULL AND (e.source, e.workflow_id, e.callers) IN (SELECT p.source, p.workflow_id, callers FROM paths p)
      AND (statuses IS NULL OR status = ANY (statuses))
      AND at >= coalesce(since, '-infinity') AND (at, id) < (coalesce(before, 'infinity'), before_id)
    ORDER BY 2 DESC, 1 DESC LIMIT most
$$;

COMMENT ON FUNCTION puller.newest_executions IS
    'The ids of one client''s newest executions. `at` is the start of each, or its end if it never started.';
