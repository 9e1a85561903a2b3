-- Leads are stored, and built beside the ones in force. An identifier is written with its kind,
-- as in email:ada@example.com, phone:447700900123 or id:00Q5e000001AbCd.

-- One applied rules file. Identifiers and leads belong to a set, so a switch changes one row.
CREATE TABLE puller._rule_sets (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    state text NOT NULL
        CONSTRAINT a_rule_set_has_a_state CHECK (state IN ('building', 'in_force', 'retired')),
    rule_ids text[] NOT NULL,    -- in the order of the file, which settles ties on one item
    -- While it is built: the lead events from before, by id, that it has yet to take in.
    old_events int8range NOT NULL DEFAULT 'empty',
    touched_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    caught_up_at timestamptz     -- all that had ended by then is in its leads
);
CREATE UNIQUE INDEX _one_rule_set_is_in_force_and_one_is_built ON puller._rule_sets (state)
    WHERE state <> 'retired';
INSERT INTO puller._rule_sets (state, rule_ids)
SELECT 'in_force', ARRAY(SELECT rule_id FROM puller._rules WHERE active ORDER BY ordinal);

-- What each rule makes of each execution today. The log keeps what it made at the time.
CREATE TABLE puller._lead_events (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    archive_id bigint NOT NULL,    -- the execution that it was read from
    execution_id bigint NOT NULL,  -- the one that made it: for a retry's copy, the one retried
    occurred_at timestamptz NOT NULL,
    position bigint,               -- in the log. Null until it is appended there.
    recorded_at timestamptz,
    slot uuid NOT NULL,            -- the rule, node run and item. See puller._slot.
    is_retry_copy boolean NOT NULL,
    in_failed_input boolean NOT NULL DEFAULT false,   -- its item reached the node that failed
    state text NOT NULL CONSTRAINT a_lead_event_has_a_state CHECK (state IN (
        'counted',
        'repeated',     -- a retry's copy of an event that is counted elsewhere
        'withdrawn')),  -- no longer derived. The row remembers that the log has it.
    source text NOT NULL,
    workflow_id text NOT NULL,
    rule_id text NOT NULL,
    type text NOT NULL,
    key text NOT NULL,             -- the first identifier of its item
    seen_behind text[] NOT NULL DEFAULT '{}',   -- the others
    data jsonb NOT NULL,
    CONSTRAINT a_lead_event_is_derived_once UNIQUE (archive_id, slot)
);

-- The events of format 1. Their keys had no kind, so it comes from the rule's candidates.
INSERT INTO puller._lead_events (
    archive_id, execution_id, occurred_at, position, recorded_at, slot, is_retry_copy, state,
    source, workflow_id, rule_id, type, key, data)
SELECT archive_id, made_in, occurred_at, position, recorded_at,
       md5(concat_ws(' ', rule_id, extract(epoch FROM occurred_at), data -> 'order',
                     row_number() OVER (PARTITION BY archive_id, rule_id, occurred_at, data -> 'order'
                                        ORDER BY position) - 1))::uuid,
       is_retry_copy, 'counted', source, workflow_id, rule_id, type, kind || ':' || lead_key, data
FROM (
    SELECT e.*, made.*, CASE
               WHEN kinds ? 'email' AND lead_key LIKE '%@%' THEN 'email'
               WHEN kinds ? 'phone' AND lead_key ~ '^[0-9]+$' THEN 'phone'
               WHEN kinds ? 'text' THEN 'id'
               ELSE 'email' END AS kind,
           coalesce(CASE WHEN is_retry_copy THEN (
               SELECT x.id FROM puller._executions x
               WHERE (x.source, x.retry_of, x.workflow_id) = (e.source, made_in, e.workflow_id)
               ORDER BY x.execution_id LIMIT 1) END, (
               SELECT x.id FROM puller._executions x
               WHERE (x.source, x.execution_id, x.workflow_id) = (e.source, made_in, e.workflow_id)
               ORDER BY abs(extract(epoch FROM x.started_at - e.occurred_at)) LIMIT 1), 0) AS archive_id
    FROM puller._events e
    JOIN (SELECT rule_id, jsonb_path_query_array(definition, '$.key[*].as') AS kinds
          FROM puller._rules) r USING (rule_id)
    LEFT JOIN puller._adoptions a ON (a.source, a.key, 0) = (e.source, e.key, e.owner),
    LATERAL (SELECT coalesce(a.execution_id, e.execution_id) AS made_in,
                    coalesce(a.owner, e.owner) = 0 AS is_retry_copy) made
    WHERE e.lead_key IS NOT NULL
) old ORDER BY position;

DROP TABLE puller._adoptions;
ALTER TABLE puller._rules DROP COLUMN ordinal, DROP COLUMN active;

-- An event's key no longer needs an owner beside it. Lead events have no key of their own in the
-- log, as the table above remembers their position.
ALTER TABLE puller._events DROP CONSTRAINT an_event_is_written_once, DROP COLUMN owner,
    ALTER key DROP NOT NULL, ALTER key DROP DEFAULT;
CREATE UNIQUE INDEX _an_execution_ends_once ON puller._events (key, source)
    WHERE key IS NOT NULL AND rule_id IS NULL;

CREATE INDEX _lead_events_by_key ON puller._lead_events (key);
CREATE INDEX _lead_events_by_seen_behind ON puller._lead_events USING gin (seen_behind)
    WITH (fastupdate = off) WHERE seen_behind <> '{}';
CREATE INDEX _lead_events_by_time ON puller._lead_events (occurred_at);
CREATE INDEX _lead_events_by_execution ON puller._lead_events (execution_id);
CREATE INDEX _lead_events_by_position ON puller._lead_events (position) WHERE position IS NOT NULL;
CREATE INDEX _lead_events_to_log ON puller._lead_events (rule_id, id)
    WHERE position IS NULL AND state = 'counted';
CREATE INDEX _lead_events_copied ON puller._lead_events (slot) WHERE is_retry_copy;

CREATE TABLE puller._identifiers (
    rule_set integer NOT NULL,
    identifier text NOT NULL,
    is_shared boolean NOT NULL DEFAULT false,   -- it was seen behind several leads
    lead_key text,               -- null if it is shared, and is no lead of its own
    PRIMARY KEY (identifier, rule_set),
    CONSTRAINT an_identifier_has_a_lead_or_is_shared CHECK (is_shared OR lead_key IS NOT NULL)
);
CREATE INDEX _identifiers_by_lead ON puller._identifiers (lead_key, rule_set);
CREATE INDEX _identifiers_shared ON puller._identifiers (substr(identifier, strpos(identifier, ':') + 1))
    WHERE is_shared;

CREATE TABLE puller._leads (
    rule_set integer NOT NULL,
    first_seen_at timestamptz NOT NULL,
    last_event_at timestamptz NOT NULL,
    lead_key text NOT NULL,
    status text NOT NULL,
    fields jsonb NOT NULL,
    PRIMARY KEY (lead_key, rule_set)
);
CREATE INDEX _leads_by_first_seen ON puller._leads (rule_set, first_seen_at);
CREATE INDEX _leads_by_last_event ON puller._leads (rule_set, last_event_at);
CREATE INDEX _leads_by_status ON puller._leads (rule_set, status, last_event_at);

-- Identifiers whose events have changed, and whose links and leads are yet to follow.
CREATE TABLE puller._stale_identifiers (
    id bigint GENERATED ALWAYS AS IDENTITY,
    rule_set integer NOT NULL,
    identifier text NOT NULL,
    PRIMARY KEY (rule_set, id)
);
CREATE INDEX _stale_identifiers_by_identifier ON puller._stale_identifiers (identifier);

-- The leads of format 1 stay readable as they were, until they are derived again.
INSERT INTO puller._identifiers (rule_set, identifier, lead_key)
SELECT DISTINCT s.id, key, substr(key, strpos(key, ':') + 1)
FROM puller._lead_events, puller._rule_sets s WHERE rule_id = ANY (s.rule_ids);

WITH events AS (
    SELECT rule_set, lead_key, occurred_at, data, row_number() OVER (
               PARTITION BY lead_key ORDER BY occurred_at, execution_id, data -> 'order',
               array_position(s.rule_ids, rule_id), source) AS turn
    FROM puller._lead_events JOIN puller._identifiers ON identifier = key, puller._rule_sets s
    WHERE rule_id = ANY (s.rule_ids)
), fields AS (
    SELECT lead_key, jsonb_object_agg(key, value ORDER BY turn) AS fields
    FROM events, jsonb_each(data -> 'fields') GROUP BY lead_key
)
INSERT INTO puller._leads (rule_set, lead_key, status, fields, first_seen_at, last_event_at)
SELECT rule_set, lead_key, coalesce(left(status, 200), 'new'), coalesce(fields, '{}'), first_seen_at, last_event_at
FROM (SELECT rule_set, lead_key, min(occurred_at) AS first_seen_at, max(occurred_at) AS last_event_at,
             (array_agg(data ->> 'status' ORDER BY turn DESC) FILTER (WHERE data ? 'status'))[1] AS status
      FROM events GROUP BY rule_set, lead_key) leads
LEFT JOIN fields USING (lead_key);

-- Erasure.

CREATE TABLE puller._erasures (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    erased_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    readmitted_at timestamptz
);

-- Salted hashes of what identifies an erased person, so that no later pull stores it again.
CREATE TABLE puller._tombstones (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    erasure integer NOT NULL REFERENCES puller._erasures,
    format integer NOT NULL CONSTRAINT a_tombstone_has_a_format CHECK (format IN (1, 2)),
    fingerprint text NOT NULL,
    CONSTRAINT an_erasure_has_each_tombstone_once UNIQUE (fingerprint, erasure)
);

-- Format 1 did not record which hashes are one person's, so each is an erasure of its own.
INSERT INTO puller._erasures (erased_at)
SELECT (SELECT coalesce(max(occurred_at), now()) FROM puller._events WHERE type = 'lead.forgotten')
FROM puller._forgotten;
INSERT INTO puller._tombstones (erasure, format, fingerprint)
SELECT row_number() OVER (ORDER BY fingerprint), 1, fingerprint FROM puller._forgotten;
DROP TABLE puller._forgotten;

-- Rises with each erasure and readmission. A write that was prepared before one is refused.
CREATE TABLE puller._privacy (
    single boolean PRIMARY KEY DEFAULT true CONSTRAINT there_is_one_version CHECK (single),
    version integer NOT NULL DEFAULT 1
);
INSERT INTO puller._privacy DEFAULT VALUES;

-- It mentioned somebody who had been erased before it started.
ALTER TABLE puller._executions ADD COLUMN erased_person_returned boolean NOT NULL DEFAULT false;

CREATE TABLE puller._executions_to_erase (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    archive_id bigint NOT NULL
);

-- Identifiers that an erased person shared with others. The erasure does not make them another's.
CREATE TABLE puller._shared_with_erased (identifier text PRIMARY KEY);

-- Hashes of the emails, phones and ids that an execution mentions.
CREATE TABLE puller._search_terms (archive_id bigint PRIMARY KEY, terms bigint[] NOT NULL);
CREATE INDEX _search_terms_by_term ON puller._search_terms USING gin (terms)
    WITH (gin_pending_list_limit = 256);
