CREATE OR REPLACE VIEW puller.gaps AS
SELECT source, first_id, last_id, reason, workflow_id,
       meaning || coalesce(' (' || note || ')', '') AS detail, next_step
FROM (
    SELECT source, lower(ids) AS first_id, upper(ids) - 1 AS last_id, reason,
           NULL AS workflow_id, NULL AS note
    FROM (SELECT source, reason, unnest(range_agg(int8range(first_id, last_id, '[]'))) AS ids
          FROM puller._gaps_of_holes GROUP BY 1, 2) holes
    UNION ALL
    SELECT source, execution_id, execution_id, reason, workflow_id, note FROM puller._gaps_of_executions
) gaps JOIN puller._gap_reasons USING (reason);

COMMENT ON VIEW puller.gaps IS 'Ids that the store does not hold in full, and why. A gap closes if the execution turns up.';
COMMENT ON COLUMN puller.gaps.source IS 'The n8n instance.';
COMMENT ON COLUMN puller.gaps.first_id IS 'The first id of the gap. Null if the id is no number.';
COMMENT ON COLUMN puller.gaps.last_id IS 'The last id of the gap.';
COMMENT ON COLUMN puller.gaps.reason IS 'not_listed_yet, never_visible, gone, unreadable, withheld, redacted, too_large, too_deep or unsupported_id.';
COMMENT ON COLUMN puller.gaps.workflow_id IS 'The workflow, if we know it.';
COMMENT ON COLUMN puller.gaps.detail IS 'The reason in words.';
COMMENT ON COLUMN puller.gaps.next_step IS 'What you can do.';
