CREATE TABLE puller._rules (
    rule_id text PRIMARY KEY,    -- a hash of the definition, so a changed rule is a new rule
    name text NOT NULL,
    ordinal integer NOT NULL,    -- its place in the file, which settles ties on one item
    active boolean NOT NULL,
    applied_at timestamptz NOT NULL DEFAULT now(),
    definition jsonb NOT NULL
);

-- An event first seen as a retry's copy, and what later arrivals showed about where it was made.
CREATE TABLE puller._adoptions (
    source text NOT NULL,
    key uuid NOT NULL,
    owner bigint NOT NULL,         -- 0 until the execution that made it arrives
    execution_id bigint NOT NULL,  -- the earliest that is known of its retry chain
    PRIMARY KEY (source, key)
);

-- Salted hashes of what identifies an erased person, so that no later pull stores it again.
CREATE TABLE puller._forgotten (
    fingerprint text PRIMARY KEY,
    words integer NOT NULL       -- of a text key, to find it inside longer text; otherwise 0
);

-- What orders the events of a lead. `place` is [node run, output, item] within the execution.
CREATE TYPE puller._turn AS (
    occurred_at timestamptz, execution_id bigint, place jsonb, rule integer, source text
);
