-- When a workflow's silence, since its last run, is far beyond its own habit. The habit is its
-- last four weeks, in slots of ten minutes. The answer is the earlier of two, and an hour at least:
--   * three times its longest silence;
--   * the time by which, in each earlier week, it had been busy in 20 slots since the same moment.
-- Nights and weekends that are always quiet lengthen the first, and hold no slot for the second.
CREATE OR REPLACE FUNCTION puller._quiet_at(w puller._workflows) RETURNS timestamptz
LANGUAGE sql STABLE AS $$
    WITH slots AS (
        SELECT DISTINCT date_bin('10 minutes', ran_at, 'epoch') AS at FROM puller._executions
        WHERE (source, workflow_id) = (w.source, w.workflow_id) AND mode <> 'manual'
          AND status <> 'error'   -- a workflow may save nothing else, and should stop failing
          AND ran_at > w.last_run_at - interval '29 days'
    ), habit AS (
        SELECT count(*) AS busy, w.last_run_at - min(at) AS history, max(silence) AS longest
        FROM (SELECT at, at - lag(at) OVER (ORDER BY at) AS silence FROM slots) s
    ), weeks AS (
        SELECT back + (SELECT at FROM slots WHERE at > w.last_run_at - back
                       ORDER BY at OFFSET 19 LIMIT 1) AS overdue_at
        FROM habit, generate_series(1, 4) week, LATERAL (SELECT week * interval '168 hours') b (back)
        WHERE back <= history
    )
    SELECT CASE WHEN busy < 5 OR history < interval '1 day' THEN 'infinity' ELSE greatest(
        w.last_run_at + interval '1 hour',
        -- One that rests at night may also rest at a weekend that we have not seen yet.
        CASE WHEN history < interval '7 days' AND longest > interval '4 hours'
             THEN w.last_run_at + interval '4 days' END,
        least(w.last_run_at + 3 * longest,
              (SELECT max(coalesce(overdue_at, 'infinity')) FROM weeks))
    ) END FROM habit
$$;
