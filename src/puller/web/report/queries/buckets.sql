-- Empty buckets included. The origin is a Monday, so that weeks begin on one.
WITH counts AS (
    SELECT date_bin(%(bucket)s, coalesce(started_at, stopped_at), '2001-01-01Z') AS start,
           count(*) AS executions, count(*) FILTER (WHERE status IN ('error', 'crashed')) AS failed
    FROM puller.executions WHERE status <> 'waiting' GROUP BY 1
)
SELECT start, coalesce(executions, 0) AS executions, coalesce(failed, 0) AS failed
FROM (SELECT generate_series(min(start), max(start), %(bucket)s) AS start FROM counts) every
LEFT JOIN counts USING (start) ORDER BY start
