CREATE OR REPLACE VIEW puller.workflow_hours AS
SELECT hour, source, workflow_id, w.name AS workflow_name,
       status, executions, duration_ms * interval '1 ms' AS total_duration
FROM puller._workflow_hours h
LEFT JOIN puller._workflows w USING (source, workflow_id)
WHERE hour > '-infinity';

COMMENT ON VIEW puller.workflow_hours IS 'Ended executions, by the hour in which they started.';
COMMENT ON COLUMN puller.workflow_hours.hour IS 'Its beginning.';
COMMENT ON COLUMN puller.workflow_hours.source IS 'The n8n instance.';
COMMENT ON COLUMN puller.workflow_hours.workflow_id IS 'n8n''s id of the workflow.';
COMMENT ON COLUMN puller.workflow_hours.workflow_name IS 'The workflow''s latest name.';
COMMENT ON COLUMN puller.workflow_hours.status IS 'success, error, canceled or crashed.';
COMMENT ON COLUMN puller.workflow_hours.executions IS 'How many.';
COMMENT ON COLUMN puller.workflow_hours.total_duration IS 'From start to end, added up.';
