-- The executions that have one of these terms, or a lead event with one of these keys. The keys find an id
-- that is too short or too plain for the index. An execution may come several times.
--
-- Postgres cannot tell how many executions have a term, and with a LIMIT it would scan the table.
CREATE FUNCTION puller._get_matches(p_hashes bigint[], p_keys text[], p_most integer) RETURNS bigint[]
LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
BEGIN
    RETURN ARRAY(
        SELECT archive_id FROM puller._search_terms WHERE terms && p_hashes
        UNION ALL SELECT archive_id FROM puller._lead_events WHERE key = ANY (p_keys)
        UNION ALL SELECT archive_id FROM puller._lead_events WHERE seen_behind && p_keys AND seen_behind <> '{}'
        LIMIT p_most);
END $$;

-- Those of p_ids that match, found by a lookup of each.
CREATE FUNCTION puller._get_matches_among(p_hashes bigint[], p_keys text[], p_ids bigint[]) RETURNS bigint[]
LANGUAGE sql STABLE AS $$
    SELECT ARRAY(
        SELECT given.id FROM unnest(p_ids) given (id)
        WHERE (SELECT terms && p_hashes FROM puller._search_terms WHERE archive_id = given.id)
           OR (SELECT bool_or((key || seen_behind) && p_keys) FROM puller._lead_events WHERE archive_id = given.id))
$$;

-- The ids of the newest executions before a place: of one client, or of all if p_client is null or empty.
CREATE FUNCTION puller._get_stretch(p_client text, p_most integer, p_before timestamptz, p_before_id bigint)
RETURNS bigint[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF p_client <> '' THEN
        RETURN ARRAY(SELECT id FROM puller.newest_executions(p_client, p_most, before => p_before, before_id => p_before_id));
    END IF;
    RETURN ARRAY(SELECT id FROM (
        (SELECT id, started_at FROM puller._executions
         WHERE started_at <= p_before AND (started_at < p_before OR id < p_before_id)
         ORDER BY started_at DESC, id DESC LIMIT p_most)
        UNION ALL
        SELECT id, coalesce(stopped_at, 'epoch') FROM puller._executions
        WHERE started_at IS NULL AND (coalesce(stopped_at, 'epoch'), id) < (p_before, p_before_id)
        ORDER BY 2 DESC, 1 DESC LIMIT p_most) newest);
END $$;

-- Of these executions, the newest before a place that are the client's, and that the caller may search.
-- A client's role finds nothing in a payload that it may not read.
--
-- A search calls this once for each spelling. The generic plan is made once, and looks up each id.
CREATE FUNCTION puller._choose_page(
    p_ids bigint[], p_client text, p_most integer, p_before timestamptz, p_before_id bigint
) RETURNS bigint[] LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    own_clients text[] := puller._clients_of_caller();
BEGIN
    RETURN ARRAY(
        SELECT id FROM puller._executions e LEFT JOIN puller._clients_shown path USING (source, workflow_id, callers)
        WHERE id = ANY (p_ids) AND (coalesce(started_at, stopped_at, 'epoch'), id) < (p_before, p_before_id)
          AND (coalesce(client, '') = p_client OR p_client IS NULL)
          AND (own_clients IS NULL OR shows_payload AND client = ANY (own_clients))
        ORDER BY coalesce(started_at, stopped_at, 'epoch') DESC, id DESC LIMIT p_most);
END $$;

-- JIT is off, because the estimate for a common term would set it off, and compiling takes longer than the search.
CREATE OR REPLACE FUNCTION puller.search_page(
    identifier text, most integer DEFAULT 50, client text DEFAULT NULL, before timestamptz DEFAULT 'infinity',
    before_id bigint DEFAULT 0
) RETURNS SETOF bigint
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    few CONSTANT integer := 1000;   -- matches. So many are quick to read and sort.
    is_one_page boolean := most <= 2 * few;
    hashes bigint[] := puller._hash_terms(puller._read_terms(identifier));
    keys text[] := puller._read_identifiers(identifier);
    matches bigint[] := puller._get_matches(hashes, keys, CASE WHEN is_one_page THEN few + 1 END);
    stretch bigint[];
    page bigint[];
    times integer;
BEGIN
    IF before IS NULL AND coalesce(before_id, 0) = 0 THEN
        before := 'infinity';
    ELSIF before IS NULL THEN   -- the last execution of the previous page never started
        before := (SELECT coalesce(started_at, stopped_at, 'epoch') FROM puller._executions
                   WHERE id = ANY (puller._choose_page(ARRAY[before_id], client, 1, 'infinity', 0)));
    END IF;
    IF is_one_page AND cardinality(matches) > few THEN
        -- A common value is likely to fill the page from the newest executions. Try ever longer stretches.
        FOREACH times IN ARRAY ARRAY[3, 20, 100] LOOP
            stretch := puller._get_stretch(coalesce(client, puller._only_client(puller._clients_of_caller())),
                                           times * most, before, before_id);
            page := puller._choose_page(puller._get_matches_among(hashes, keys, stretch), client, most, before, before_id);
            IF cardinality(page) = most OR cardinality(stretch) < times * most THEN
                RETURN QUERY SELECT unnest(page);
                RETURN;
            END IF;
        END LOOP;
        matches := puller._get_matches(hashes, keys, NULL);
    END IF;
    RETURN QUERY SELECT unnest(puller._choose_page(matches, client, most, before, before_id));
END $$;

COMMENT ON FUNCTION puller.search_page IS
    'The ids of the newest executions that puller.search finds. It does not read all the matches of a common value.';

CREATE OR REPLACE FUNCTION puller.search(identifier text)
RETURNS TABLE (source text, execution_id bigint, workflow_id text, workflow_name text, status text,
               started_at timestamptz, url text, id bigint)
LANGUAGE sql STABLE STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT source, execution_id, workflow_id, workflow_name, status, started_at, url, id FROM puller.executions
    WHERE id = ANY (ARRAY(SELECT puller.search_page(identifier, most => NULL)))
    ORDER BY coalesce(started_at, stopped_at) DESC, execution_id DESC
$$;

COMMENT ON FUNCTION puller.search IS 'The executions that mention an email, a phone or an id, newest first.';
