-- Roles belong to the cluster, and a reader of one database must not read another. So
-- puller_reader and puller_operator serve the first install, and later ones get roles of their own.

CREATE FUNCTION puller._role_suffix(p_database text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT '_' || CASE WHEN p_database ~ '^[a-z0-9_]{1,47}$' THEN p_database
        ELSE left(regexp_replace(lower(p_database), '[^a-z0-9]+', '_', 'g'), 38) || '_' || left(md5(p_database), 8)
    END
$$;

-- What follows puller_reader and puller_operator in the names of this database's roles. Where
-- several databases have granted the plain ones, as after a copy, the oldest keeps them.
CREATE FUNCTION puller._get_role_suffix() RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN to_regrole('puller_reader' || puller._role_suffix(datname)) IS NULL AND oid = coalesce((
            SELECT min(dbid) FROM pg_shdepend
            WHERE refobjid = to_regrole('puller_reader') AND classid = 'pg_proc'::regclass), oid)
        THEN '' ELSE puller._role_suffix(datname) END
    FROM pg_database WHERE datname = current_database()
$$;
