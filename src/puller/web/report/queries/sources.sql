SELECT source, removed_at, succeeded_at, coalesce(stored, 0) AS stored, coalesce(open, 0) AS open,
       coalesce(backlog, 0) AS backlog, coalesce(in_gaps, 0) AS in_gaps,
       samples, p50, p95, p99, suggested_silent_after
FROM puller.sources
JOIN puller.tick_stats USING (source)
LEFT JOIN (SELECT source, count(*) AS stored FROM puller.executions
           WHERE status <> 'waiting' GROUP BY source) e USING (source)
LEFT JOIN (SELECT source, sum(cardinality(open_ids)) AS open, sum(backlog)::bigint AS backlog
           FROM puller.pull_state GROUP BY source) q USING (source)
LEFT JOIN (SELECT source, sum(last_id - first_id + 1)::bigint AS in_gaps
           FROM puller.gaps GROUP BY source) g USING (source)
ORDER BY removed_at IS NOT NULL, source
