CREATE OR REPLACE VIEW puller.identifiers AS
SELECT lead_key, split_part(identifier, ':', 1) AS kind,
       substr(identifier, strpos(identifier, ':') + 1) AS value
FROM puller._identifiers
WHERE rule_set = (SELECT id FROM puller._rule_sets WHERE state = 'in_force') AND lead_key IS NOT NULL;

COMMENT ON VIEW puller.identifiers IS 'Each email, phone and id of a lead. To look one up, use puller.lead_key.';
COMMENT ON COLUMN puller.identifiers.lead_key IS 'The lead.';
COMMENT ON COLUMN puller.identifiers.kind IS 'email, phone or id.';
COMMENT ON COLUMN puller.identifiers.value IS 'The identifier, normalised.';
