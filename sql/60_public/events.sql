CREATE OR REPLACE VIEW puller.events AS
SELECT position, source, type, workflow_id, execution_id, lead_key, occurred_at, recorded_at, data
FROM puller._events;

COMMENT ON VIEW puller.events IS 'The append-only log. Reading position > your last never skips an event.';
COMMENT ON COLUMN puller.events.position IS 'Rises in commit order. Not every number is used.';
COMMENT ON COLUMN puller.events.source IS 'The n8n instance. Null for events about rules and erasure.';
COMMENT ON COLUMN puller.events.type IS 'execution.<status>, execution.corrected, a rule''s event, rule.applied, rule.retired, lead.forgotten, lead.readmitted or events.redacted.';
COMMENT ON COLUMN puller.events.workflow_id IS 'n8n''s id of the workflow.';
COMMENT ON COLUMN puller.events.execution_id IS 'The execution that it came from.';
COMMENT ON COLUMN puller.events.lead_key IS 'The key that its item had when it was logged. For the lead of today, read puller.lead_events.';
COMMENT ON COLUMN puller.events.occurred_at IS 'The end of the execution, or the start of the node run.';
COMMENT ON COLUMN puller.events.recorded_at IS 'When it was appended.';
COMMENT ON COLUMN puller.events.data IS 'For a lead: status, fields, rule, node and order.';
