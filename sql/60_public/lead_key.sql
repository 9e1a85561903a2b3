CREATE OR REPLACE FUNCTION puller.lead_key(identifier text) RETURNS text
LANGUAGE sql STABLE STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT i.lead_key
    FROM unnest(puller._read_identifiers($1)) WITH ORDINALITY readings (reading, likelihood),
    LATERAL (SELECT * FROM puller._identifiers WHERE _identifiers.identifier = reading OFFSET 0) i
    WHERE rule_set = (SELECT id FROM puller._rule_sets WHERE state = 'in_force') AND i.lead_key IS NOT NULL
    ORDER BY i.lead_key = $1 DESC, likelihood LIMIT 1
$$;

COMMENT ON FUNCTION puller.lead_key IS
    'The lead of an email in any case, a phone with any punctuation, or an id. Null if none.';
