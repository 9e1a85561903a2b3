CREATE OR REPLACE VIEW puller.pull_state AS
SELECT w.source, w.workflow_id, w.watermark, coalesce(q.open_ids, '{}') AS open_ids,
       w.capped AND q.backlog > 0 AS capped, q.backlog, w.name AS workflow_name
FROM puller._workflows w, LATERAL (
    SELECT array_agg(execution_id ORDER BY execution_id) FILTER (WHERE phase <> 'ended') AS open_ids,
           count(*) FILTER (WHERE phase = 'ended') AS backlog
    FROM puller._queue WHERE (source, workflow_id) = (w.source, w.workflow_id)
) q;

COMMENT ON VIEW puller.pull_state IS 'How far each workflow has been pulled.';
COMMENT ON COLUMN puller.pull_state.source IS 'The n8n instance.';
COMMENT ON COLUMN puller.pull_state.workflow_id IS 'n8n''s id of the workflow.';
COMMENT ON COLUMN puller.pull_state.watermark IS 'The newest id really processed. It is never a reason to skip an id.';
COMMENT ON COLUMN puller.pull_state.open_ids IS 'Executions that are queued, running or waiting.';
COMMENT ON COLUMN puller.pull_state.capped IS 'The last tick left ended executions for the next.';
COMMENT ON COLUMN puller.pull_state.backlog IS 'Ended executions still to fetch.';
COMMENT ON COLUMN puller.pull_state.workflow_name IS 'The workflow''s latest name.';
