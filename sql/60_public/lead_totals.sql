CREATE OR REPLACE VIEW puller.lead_totals AS
SELECT status, leads FROM puller._lead_totals
WHERE rule_set = (SELECT id FROM puller._rule_sets WHERE state = 'in_force');

COMMENT ON VIEW puller.lead_totals IS 'puller.leads, by status.';
COMMENT ON COLUMN puller.lead_totals.status IS 'Their status now.';
COMMENT ON COLUMN puller.lead_totals.leads IS 'How many.';
