CREATE OR REPLACE VIEW puller.lead_event_hours AS
SELECT hour, source, workflow_id, definition ->> 'event' AS type, sum(events)::bigint AS events
FROM puller._lead_event_hours JOIN puller._rules_in_force USING (rule_id) GROUP BY 1, 2, 3, 4;

COMMENT ON VIEW puller.lead_event_hours IS 'puller.lead_events, by the hour in which they occurred.';
COMMENT ON COLUMN puller.lead_event_hours.hour IS 'Its beginning.';
COMMENT ON COLUMN puller.lead_event_hours.source IS 'The n8n instance.';
COMMENT ON COLUMN puller.lead_event_hours.workflow_id IS 'n8n''s id of the workflow.';
COMMENT ON COLUMN puller.lead_event_hours.type IS 'The rule''s event.';
COMMENT ON COLUMN puller.lead_event_hours.events IS 'How many.';
