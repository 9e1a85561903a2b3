-- The archived executions with this id of n8n's. OFFSET 0 keeps the caller's conditions out. A plan
-- that is made while the archive is small could otherwise use the index of a whole workflow.
CREATE FUNCTION puller._with_execution_id(p_source text, p_execution_id bigint)
RETURNS SETOF puller._executions LANGUAGE sql STABLE AS $$
    SELECT * FROM puller._executions WHERE execution_id = p_execution_id AND source = p_source OFFSET 0
$$;

-- Whether what n8n shows under an id can be the ended execution that we hold, going by their times.
-- In queue mode, one that failed before it started can start after all. An answer from before that
-- start may reach us late.
CREATE FUNCTION puller._has_same_start(
    p_held_start timestamptz, p_held_stop timestamptz, p_start timestamptz, p_stop timestamptz
) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT p_held_start IS NULL OR coalesce(p_start = p_held_start, p_stop <= p_held_stop, false)
$$;
