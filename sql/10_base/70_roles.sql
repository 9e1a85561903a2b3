-- Roles belong to the cluster, and a reader of one database must not read another. So
-- puller_reader and puller_operator serve the first install, and later ones get roles of their own.

CREATE FUNCTION puller._role_suffix(p_database text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT '_' || CASE WHEN p_database ~ '^[a-z0-9_]{1,47}$' THEN p_database
        ELSE left(regexp_replace(lower(p_database), '[^a-z0-9]+', '_', 'g'), 38) || '_' || left(md5(p_database), 8)
    END
$$;

-- The suffix of this database's role names. If several databases have grants to the roles without a
-- suffix, as after a copy, the oldest database keeps those roles.
CREATE FUNCTION puller._get_role_suffix() RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN to_regrole('puller_reader' || puller._role_suffix(datname)) IS NULL AND oid = coalesce((
            SELECT min(dbid) FROM pg_shdepend
            WHERE refobjid = to_regrole('puller_reader') AND classid = 'pg_proc'::regclass), oid)
        THEN '' ELSE puller._role_suffix(datname) END
    FROM pg_database WHERE datname = current_database()
$$;

-- Three marker functions, which nobody calls. The EXECUTE privilege on a marker says what a role may see. A
-- role without any marker was made by a user, and sees whatever the user granted it.
CREATE FUNCTION puller._mark_unlimited() RETURNS void LANGUAGE sql AS '';
CREATE FUNCTION puller._mark_viewer() RETURNS void LANGUAGE sql AS '';
CREATE FUNCTION puller._mark_client() RETURNS void LANGUAGE sql AS '';

-- The next two functions depend on the role, and are declared IMMUTABLE anyway. Postgres then evaluates
-- them while it plans, so an unlimited role's plan has no filter and uses every index. This is safe
-- because every table has row security, which makes Postgres plan again when the role changes.
-- They check session_user too, so that SET ROLE to a group without a mark gains nothing.
CREATE FUNCTION puller._sees_people() RETURNS boolean IMMUTABLE PARALLEL SAFE
RETURN has_function_privilege('puller._mark_unlimited()'::regprocedure, 'EXECUTE')
    OR NOT has_function_privilege('puller._mark_viewer()'::regprocedure, 'EXECUTE')
       AND (has_function_privilege(session_user, 'puller._mark_unlimited()'::regprocedure, 'EXECUTE')
            OR NOT has_function_privilege(session_user, 'puller._mark_viewer()'::regprocedure, 'EXECUTE'));

CREATE FUNCTION puller._sees_all_clients() RETURNS boolean IMMUTABLE PARALLEL SAFE
RETURN has_function_privilege('puller._mark_unlimited()'::regprocedure, 'EXECUTE')
    OR NOT has_function_privilege('puller._mark_client()'::regprocedure, 'EXECUTE')
       AND (has_function_privilege(session_user, 'puller._mark_unlimited()'::regprocedure, 'EXECUTE')
            OR NOT has_function_privilege(session_user, 'puller._mark_client()'::regprocedure, 'EXECUTE'));

-- The clients that the current role is limited to.
CREATE VIEW puller._own_clients WITH (security_barrier) AS
SELECT client FROM puller._limited_roles WHERE client IS NOT NULL AND pg_has_role(to_regrole(name), 'USAGE');

-- The clients that the caller of a SECURITY DEFINER function is limited to, or null for no limit.
-- _own_clients is of no use in such a function, where the current role is the function's owner.
-- It judges the role and session_user as _sees_all_clients does.
CREATE FUNCTION puller._clients_of_caller() RETURNS text[] LANGUAGE sql STABLE AS $$
    SELECT ARRAY(SELECT client FROM puller._limited_roles
                 WHERE client IS NOT NULL AND pg_has_role(caller, to_regrole(name), 'USAGE'))
    FROM coalesce(nullif(current_setting('role'), 'none')::name, session_user) caller
    WHERE NOT has_function_privilege(caller, 'puller._mark_unlimited()', 'EXECUTE')
      AND (has_function_privilege(caller, 'puller._mark_client()', 'EXECUTE')
           OR has_function_privilege(session_user, 'puller._mark_client()', 'EXECUTE')
              AND NOT has_function_privilege(session_user, 'puller._mark_unlimited()', 'EXECUTE'))
$$;

-- The one client in this list, or null if the list is empty or null.
CREATE FUNCTION puller._only_client(p_clients text[]) RETURNS text LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    IF p_clients[1] <> ANY (p_clients) THEN
        RAISE insufficient_privilege USING MESSAGE =
            'This role is a member of the roles of several clients. Take one of those roles with SET ROLE.';
    END IF;
    RETURN p_clients[1];
END $$;

-- For a personal column of a table that has no column `client`. It changes no value. But || is not
-- LEAKPROOF, so a client's condition on the result runs after row security, and uses no index.
CREATE FUNCTION puller._after_row_security(p_value text) RETURNS text IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN puller._sees_all_clients() THEN p_value ELSE p_value || '' END;

-- Compares the owner of one filtered view with the owner of one table.
CREATE FUNCTION puller._refuse_unfiltered_read() RETURNS boolean
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF (SELECT count(DISTINCT relowner) = 1 FROM pg_class
        WHERE oid IN ('puller._shown_rule_set'::regclass, 'puller._rule_sets'::regclass)) THEN
        RAISE insufficient_privilege USING MESSAGE =
            'The views have changed their owner, and cannot be limited to a client. Run: puller install';
    END IF;
    RETURN true;
END $$;

-- Row security does not apply to views that belong to the tables' owner, as after pg_restore
-- --no-owner. In that state this function raises an error for a client's role. Otherwise it returns
-- true. Most views for clients call it through _shown_rule_set.
CREATE FUNCTION puller._require_row_security() RETURNS boolean IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN puller._sees_all_clients() THEN true ELSE puller._refuse_unfiltered_read() END;
