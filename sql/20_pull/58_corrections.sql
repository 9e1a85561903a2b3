-- What happens when n8n shows an execution that the archive already holds. 60_archive.sql calls this.

-- A fetched execution without its payload. `line` is the number of its payload's line in the batch.
CREATE TYPE puller._record AS (
    id bigint, workflow_id text, status text, phase text, mode text, retry_of bigint,
    started_at timestamptz, stopped_at timestamptz, first_run_at timestamptz, definition uuid,
    bytes integer, missing text, error_node text, error_message text, parent_id bigint,
    failed_child_id bigint, erased_person_returned boolean, has_runs boolean, line integer,
    callers text[], is_from_test boolean
);

-- Each node run of a payload, as its node and its start. A run is final if it has succeeded or failed, and is not a
-- placeholder of n8n's crash recovery. n8n may replace any other run with one that has another start. It does so
-- with the run of a waiting node, when the wait is over.
CREATE FUNCTION puller._runs_in(p_payload json) RETURNS TABLE (name text, is_final boolean)
LANGUAGE sql IMMUTABLE AS $$
    SELECT concat_ws(' ', key, run ->> 'startTime'),
           (run ->> 'executionStatus' IN ('success', 'error')) IS TRUE
           AND strpos(run::text, 'isArtificialRecoveredEventItem') = 0
    FROM (SELECT p_payload #> '{data,resultData,runData}' AS nodes) payload,
         json_each(CASE json_typeof(nodes) WHEN 'object' THEN nodes END),
         json_array_elements(CASE json_typeof(value) WHEN 'array' THEN value END) run
$$;

-- Two counts for comparing payloads: the final node runs, and all node runs.
CREATE FUNCTION puller._count_node_runs(p_payload json) RETURNS bigint[] LANGUAGE sql IMMUTABLE AS $$
    SELECT ARRAY[count(*) FILTER (WHERE is_final), count(*)] FROM puller._runs_in(p_payload)
$$;

-- Whether another pull has stored this row after p_fetched_at, the time of our own request.
CREATE FUNCTION puller._is_overtaken(p_stored puller._executions, p_fetched_at timestamptz)
RETURNS boolean LANGUAGE sql AS $$
    SELECT p_stored.stored_at > p_fetched_at AND p_stored.stored_at <= clock_timestamp()
$$;

-- n8n shows a different stop time for an execution that the archive has as ended. Either n8n has corrected that
-- end, or n8n was restored from a backup in which the execution was open, and ran the rest again. Returns true
-- in the second case. A second end gets a row of its own, because the nodes ran both times.
CREATE FUNCTION puller._has_ended_again(p_stored puller._executions, p_new puller._record, p_payload text)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    stored_runs text[];
    new_runs text[];
BEGIN
    -- n8n never revokes a success or a start time, and an execution fails in n8n's queue only once.
    IF p_stored.status = 'success' AND p_new.status <> 'success'
       OR p_new.started_at IS NULL AND (p_stored.started_at IS NOT NULL OR p_stored.status <> 'crashed') THEN
        RETURN p_new.missing IS DISTINCT FROM 'unreadable' OR p_new.stopped_at > p_stored.stopped_at;
    ELSIF p_stored.payload IS NULL OR p_payload IS NULL THEN
        RETURN p_stored.status = 'success' AND p_new.stopped_at > p_stored.stopped_at + interval '1 minute';
    END IF;
    stored_runs := ARRAY(SELECT name FROM puller._runs_in(p_stored.payload) WHERE is_final);
    new_runs := ARRAY(SELECT name FROM puller._runs_in(p_payload::json) WHERE is_final);
    RETURN NOT (stored_runs <@ new_runs OR new_runs <@ stored_runs);
END $$;

-- Whether a fetched payload takes the place of a stored one. Data is never replaced with less.
CREATE FUNCTION puller._is_better_payload(p_stored puller._executions, p_new puller._record, p_payload text)
RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF p_stored.missing = 'expired' AND p_stored.phase = 'ended' THEN
        RETURN false;
    ELSIF p_new.missing IS NOT NULL THEN   -- at most, we learn why there is none
        RETURN p_stored.payload IS NULL AND (
            p_stored.phase <> 'ended' OR p_stored.missing = 'unreadable' AND p_new.missing <> 'unreadable');
    ELSIF p_stored.missing IS NOT NULL THEN
        RETURN true;
    ELSIF p_stored.phase <> 'ended' OR p_new.status = 'success' AND p_stored.status <> 'success' THEN
        RETURN p_new.has_runs OR puller._count_node_runs(p_stored.payload) = '{0,0}';
    ELSIF p_new.status <> p_stored.status THEN
        RETURN puller._count_node_runs(p_payload::json) >= puller._count_node_runs(p_stored.payload);
    ELSIF EXISTS (SELECT FROM puller._erasures
                  WHERE readmitted_at > p_stored.stored_at AND erased_at < p_stored.started_at) THEN
        RETURN p_payload <> p_stored.payload::text
           AND puller._count_node_runs(p_payload::json) >= puller._count_node_runs(p_stored.payload);
    END IF;
    RETURN p_new.status <> 'success'
       AND puller._count_node_runs(p_payload::json) > puller._count_node_runs(p_stored.payload);
END $$;

-- Updates an archived row from a fetched execution: a snapshot is replaced, a missing payload arrives, or n8n
-- has changed the status or the times. Returns whether the row changed.
CREATE FUNCTION puller._update_execution(
    p_stored puller._executions, p_new puller._record, p_payload text, p_redaction text,
    p_fetched_at timestamptz
) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    is_correction boolean := p_stored.phase = 'ended' AND p_stored.status <> p_new.status;
    has_started_since boolean := p_stored.started_at IS NULL AND p_new.started_at IS NOT NULL;
    has_new_stop boolean := p_stored.status <> 'crashed' AND p_stored.stopped_at IS DISTINCT FROM p_new.stopped_at;
    is_later_state boolean := is_correction OR has_started_since OR has_new_stop OR p_stored.phase <> 'ended';
    takes_payload boolean;
BEGIN
    IF p_stored.phase = 'ended' AND (
        (is_correction OR has_new_stop) AND puller._is_overtaken(p_stored, p_fetched_at)
        OR p_stored.started_at IS NOT NULL AND p_new.started_at IS NULL) THEN
        RETURN false;   -- another pull has stored a later answer
    END IF;
    takes_payload := puller._is_better_payload(p_stored, p_new, p_payload);
    IF NOT (takes_payload OR is_later_state) THEN
        RETURN false;
    END IF;

    IF takes_payload THEN
        UPDATE puller._executions SET
            payload = p_payload::json, definition = p_new.definition, bytes = p_new.bytes,
            missing = p_new.missing, redaction = p_redaction, error_node = p_new.error_node,
            error_message = p_new.error_message, parent_id = p_new.parent_id,
            failed_child_id = p_new.failed_child_id, is_from_test = is_from_test OR p_new.is_from_test,
            callers = CASE callers WHEN '{}' THEN p_new.callers ELSE callers END,
            erased_person_returned = p_new.erased_person_returned
        WHERE id = p_stored.id;
    ELSE
        UPDATE puller._executions SET
            missing = CASE WHEN missing = 'expired' THEN missing ELSE coalesce(p_new.missing, missing) END,
            error_node = CASE WHEN p_new.status <> 'success' THEN coalesce(p_new.error_node, error_node) END,
            error_message = CASE WHEN p_new.status <> 'success'
                                 THEN coalesce(p_new.error_message, error_message) END
        WHERE id = p_stored.id;
    END IF;
    UPDATE puller._executions SET
        status = p_new.status, phase = p_new.phase, started_at = p_new.started_at,
        stopped_at = CASE WHEN is_later_state THEN p_new.stopped_at ELSE stopped_at END,
        first_run_at = CASE p_new.phase WHEN 'waiting' THEN coalesce(p_new.first_run_at, first_run_at) END,
        stored_at = clock_timestamp(), revision = nextval('puller._revisions')
    WHERE id = p_stored.id;

    -- An execution that failed in n8n's queue, before it started, has now failed again. An earlier dismissal
    -- does not cover the new failure, so the incident is reopened. Its new number also puts it beyond a
    -- dismissal that has not been applied yet.
    IF p_stored.phase = 'ended' AND p_stored.started_at IS NULL AND is_later_state
       AND p_new.status IN ('error', 'crashed') THEN
        UPDATE puller._incidents SET state = 'open', number = DEFAULT
        WHERE execution_id = p_new.id AND archive_id = p_stored.id AND kind = 'execution_failed'
          AND state <> 'resolved';
    END IF;
    IF is_correction THEN
        INSERT INTO puller._events (source, type, workflow_id, execution_id, occurred_at, data)
        VALUES (p_stored.source, 'execution.corrected', p_new.workflow_id, p_new.id,
                coalesce(p_new.stopped_at, now()),
                jsonb_build_object('from', p_stored.status, 'to', p_new.status));
    END IF;
    RETURN true;
END $$;

-- The row of the archive that holds this execution, if there is one. On 1.x a resume resets started_at,
-- so a snapshot is also known by its first node run. A row without a start fits any execution, unless
-- ids have been issued again since it was stored.
CREATE FUNCTION puller._find_stored(p_source text, p_new puller._record)
RETURNS SETOF puller._executions LANGUAGE sql STABLE AS $$
    SELECT * FROM puller._with_execution_id(p_source, p_new.id) e
    WHERE e.workflow_id = p_new.workflow_id
      AND CASE WHEN e.started_at IS NOT DISTINCT FROM p_new.started_at THEN true
               WHEN e.phase <> 'ended' THEN (e.first_run_at = p_new.first_run_at) IS NOT FALSE
               WHEN puller._has_same_start(e.started_at, e.stopped_at, p_new.started_at, p_new.stopped_at)
               THEN e.started_at IS NOT NULL OR NOT EXISTS (
                   SELECT FROM puller._sources WHERE source = p_source AND reissued_after >= e.id) END
    ORDER BY e.started_at IS DISTINCT FROM p_new.started_at, e.stopped_at IS DISTINCT FROM p_new.stopped_at,
             e.id DESC
    LIMIT 1
$$;

-- Compares each of p_offered with its row in the archive, and updates that row. Returns n8n's ids:
--   known        of those that have a row
--   logged       of those whose row had ended, and so has its event in the log
--   updated      of those whose row has changed
--   ended_again  of those that a restored n8n has ended a second time. They are not `known`.
CREATE FUNCTION puller._update_known_executions(
    p_source text, p_offered puller._record[], p_payloads text[], p_redaction text, p_fetched_at timestamptz,
    OUT known bigint[], OUT logged bigint[], OUT updated bigint[], OUT ended_again bigint[]
) LANGUAGE plpgsql AS $$
DECLARE
    readmitted_at timestamptz := (SELECT max(e.readmitted_at) FROM puller._erasures e);
    met record;
BEGIN
    SELECT '{}', '{}', '{}', '{}' INTO known, logged, updated, ended_again;
    FOR met IN
        SELECT r AS new, e.id AS archive_id, e.phase = 'ended' AS had_ended,
               e.phase = 'ended' AND r.phase = 'ended' AND e.stopped_at <> r.stopped_at AS has_other_stop,
               e.phase <> 'ended' OR r.phase = 'ended' AND (
                   e.status <> 'success' OR r.status <> 'success' OR e.missing IS NOT NULL
                   OR e.stopped_at IS DISTINCT FROM r.stopped_at OR e.stored_at < readmitted_at
               ) AS may_change
        FROM unnest(p_offered) r, puller._find_stored(p_source, r) e
    LOOP
        IF met.has_other_stop THEN
            IF NOT puller._is_overtaken(e, p_fetched_at) AND puller._has_ended_again(e, met.new, p_payloads[(met.new).line])
               FROM puller._executions e WHERE e.id = met.archive_id THEN
                ended_again := ended_again || (met.new).id;
                CONTINUE;
            END IF;
        END IF;
        known := known || (met.new).id;
        IF met.had_ended THEN
            logged := logged || (met.new).id;
        END IF;
        CONTINUE WHEN met.may_change IS NOT TRUE;
        IF puller._update_execution(e, met.new, p_payloads[(met.new).line], p_redaction, p_fetched_at)
           FROM puller._executions e WHERE e.id = met.archive_id THEN
            updated := updated || (met.new).id;
        END IF;
    END LOOP;
END $$;
