CREATE OR REPLACE VIEW puller.gap_totals AS
SELECT source, reason, ids, meaning, next_step
FROM (
    SELECT source, reason, sum(last_id - first_id + 1)::bigint AS ids FROM puller._gaps_of_holes GROUP BY 1, 2
    UNION ALL
    SELECT source, reason, count(*) FROM puller._gaps_of_executions GROUP BY 1, 2
) totals JOIN puller._gap_reasons USING (reason);

COMMENT ON VIEW puller.gap_totals IS 'How many ids puller.gaps holds, by reason.';
COMMENT ON COLUMN puller.gap_totals.source IS 'The n8n instance.';
COMMENT ON COLUMN puller.gap_totals.reason IS 'As in puller.gaps.';
COMMENT ON COLUMN puller.gap_totals.ids IS 'How many.';
COMMENT ON COLUMN puller.gap_totals.meaning IS 'The reason in words.';
COMMENT ON COLUMN puller.gap_totals.next_step IS 'What you can do.';
