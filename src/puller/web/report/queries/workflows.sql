SELECT source, coalesce(name, stored_name, workflow_id) AS name, active,
       coalesce(executions, 0) AS executions, coalesce(failed, 0) AS failed,
       took[1] AS p50, took[2] AS p95, first_at, last_at
FROM puller.workflows FULL JOIN (
    SELECT source, workflow_id, max(workflow_name) AS stored_name, count(*) AS executions,
           count(*) FILTER (WHERE status IN ('error', 'crashed')) AS failed,
           percentile_cont('{0.5,0.95}'::float8[])
               WITHIN GROUP (ORDER BY stopped_at - started_at) AS took,
           min(coalesce(started_at, stopped_at)) AS first_at,
           max(coalesce(started_at, stopped_at)) AS last_at
    FROM puller.executions WHERE status <> 'waiting' GROUP BY source, workflow_id
) ended USING (source, workflow_id)
ORDER BY failed DESC, executions DESC, name, source
