CREATE OR REPLACE VIEW puller.gaps AS
SELECT source, first_id, last_id, reason, workflow_id,
       meaning || coalesce(' (' || note || ')', '') AS detail, next_step
FROM (
    SELECT source, lower(ids) AS first_id, upper(ids) - 1 AS last_id, reason,
           NULL AS workflow_id, NULL AS note
    FROM (SELECT source, CASE state WHEN 'unlisted' THEN 'not_listed_yet' ELSE 'never_visible' END AS reason,
                 unnest(range_agg(int8range(first_id, last_id, '[]'))) AS ids
          FROM puller._holes GROUP BY 1, 2) holes
    UNION ALL
    SELECT source, execution_id, execution_id, 'gone', workflow_id, 'last seen as ' || status
    FROM puller._lost
    UNION ALL
    SELECT source, execution_id, execution_id, missing, workflow_id, NULL
    FROM puller._executions WHERE missing <> 'expired'
    UNION ALL
    SELECT source, execution_id, execution_id, 'unreadable', workflow_id, error
    FROM puller._queue q WHERE attempts > 0 AND NOT EXISTS (
        SELECT FROM puller._executions e
        WHERE (e.source, e.execution_id) = (q.source, q.execution_id)
          AND (missing <> 'expired' OR e.phase = 'ended' AND e.started_at = q.started_at))
    UNION ALL
    SELECT source, NULL, NULL, 'unsupported_id', workflow_id, listed_id FROM puller._unsupported
) gaps JOIN puller._gap_reasons USING (reason);

COMMENT ON VIEW puller.gaps IS 'Ids that the store does not hold in full, and why. A gap closes if the execution turns up.';
COMMENT ON COLUMN puller.gaps.source IS 'The n8n instance.';
COMMENT ON COLUMN puller.gaps.first_id IS 'The first id of the gap. Null if the id is no number.';
COMMENT ON COLUMN puller.gaps.last_id IS 'The last id of the gap.';
COMMENT ON COLUMN puller.gaps.reason IS 'not_listed_yet, never_visible, gone, unreadable, withheld, redacted, too_large, too_deep or unsupported_id.';
COMMENT ON COLUMN puller.gaps.workflow_id IS 'The workflow, if we know it.';
COMMENT ON COLUMN puller.gaps.detail IS 'The reason in words.';
COMMENT ON COLUMN puller.gaps.next_step IS 'What you can do.';
