-- The archived executions with this id of n8n's. OFFSET 0 keeps the caller's conditions out. A plan
-- that is made while the archive is small could otherwise use the index of a whole workflow.
CREATE FUNCTION puller._with_execution_id(p_source text, p_execution_id bigint)
RETURNS SETOF puller._executions LANGUAGE sql STABLE AS $$
    SELECT * FROM puller._executions WHERE execution_id = p_execution_id AND source = p_source OFFSET 0
$$;
