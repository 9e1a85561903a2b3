CREATE OR REPLACE VIEW puller.shared_identifiers AS
SELECT split_part(identifier, ':', 1) AS kind, substr(identifier, strpos(identifier, ':') + 1) AS value,
       ARRAY(SELECT DISTINCT lead_key FROM puller._timelines t
             WHERE t.rule_set = i.rule_set AND seen_behind @> ARRAY[identifier] AND seen_behind <> '{}'
             ORDER BY 1) AS lead_keys
FROM puller._identifiers i
WHERE rule_set = (SELECT id FROM puller._rule_sets WHERE state = 'in_force') AND is_shared;

COMMENT ON VIEW puller.shared_identifiers IS 'Identifiers that were seen behind several leads, such as a household''s phone, and so belong to none of them.';
COMMENT ON COLUMN puller.shared_identifiers.kind IS 'email, phone or id.';
COMMENT ON COLUMN puller.shared_identifiers.value IS 'The identifier, normalised.';
COMMENT ON COLUMN puller.shared_identifiers.lead_keys IS 'The leads that it was seen behind, erased ones aside.';
