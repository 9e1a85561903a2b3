-- Secrets: in Supabase Vault where we may use it, or else encrypted by pgcrypto under a root key
-- that is a file. Neither a secret nor the root key is ever a literal or a parameter, because
-- those reach logs, plans and pg_stat_statements. A secret arrives by COPY into pg_temp.incoming.

CREATE FUNCTION puller._may_use_supabase_vault() RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT EXISTS (
        SELECT FROM pg_namespace n
        WHERE nspname = 'vault' AND has_schema_privilege(n.oid, 'USAGE')
          AND EXISTS (SELECT FROM pg_extension WHERE extname = 'supabase_vault')
          AND (SELECT count(*) = 2 FROM pg_class c WHERE relnamespace = n.oid AND CASE relname
                   WHEN 'decrypted_secrets' THEN has_table_privilege(c.oid, 'SELECT')
                   WHEN 'secrets' THEN has_table_privilege(c.oid, 'DELETE') END)
          AND (SELECT bool_and(has_function_privilege(p.oid, 'EXECUTE')) FROM pg_proc p
               WHERE pronamespace = n.oid
                 AND proname IN ('create_secret', 'update_secret', '_crypto_aead_det_decrypt')))
$$;

CREATE FUNCTION puller._get_vault_kind() RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN puller._may_use_supabase_vault() THEN 'supabase'
        WHEN (SELECT root_key_file FROM puller._install) IS NOT NULL THEN 'built-in'
    END
$$;

-- The text of a call to pgcrypto, which may be in any schema.
CREATE FUNCTION puller._pgcrypto_call(p_routine text, p_argument text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format('%s.%I(%s, pg_read_file(%L))',
                  extnamespace::regnamespace, p_routine, p_argument, root_key_file)
    FROM pg_extension, puller._install WHERE extname = 'pgcrypto'
$$;

CREATE FUNCTION puller._drop_secret(p_name text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    in_vault uuid;
BEGIN
    DELETE FROM puller._secrets WHERE name = p_name RETURNING vault_id INTO in_vault;
    IF in_vault IS NOT NULL AND puller._may_use_supabase_vault() THEN
        DELETE FROM vault.secrets WHERE id = in_vault;
    END IF;
END $$;

CREATE FUNCTION puller._save_incoming_secret(p_name text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    in_vault uuid;
BEGIN
    PERFORM puller._drop_secret(p_name);
    IF puller._may_use_supabase_vault() THEN
        -- create_secret writes its argument to the table and the WAL before it encrypts it.
        in_vault := vault.create_secret('placeholder', NULL, 'n8n-puller: ' || p_name);
        PERFORM vault.update_secret(in_vault, value) FROM pg_temp.incoming;
        INSERT INTO puller._secrets (name, vault_id) VALUES (p_name, in_vault);
    ELSE
        EXECUTE format(
            'INSERT INTO puller._secrets (name, sealed) SELECT %L, %s FROM pg_temp.incoming',
            p_name, puller._pgcrypto_call('pgp_sym_encrypt', 'value'));
    END IF;
END $$;

-- {"value": ...}, {"error": ...} if it cannot be opened, or null if there is none.
CREATE FUNCTION puller._get_secret(p_name text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    stored puller._secrets := (SELECT s FROM puller._secrets s WHERE name = p_name);
    opened jsonb;
BEGIN
    IF stored.vault_id IS NOT NULL THEN
        SELECT jsonb_build_object('value', decrypted_secret) INTO STRICT opened
        FROM vault.decrypted_secrets WHERE id = stored.vault_id;
    ELSIF stored.sealed IS NOT NULL THEN
        EXECUTE format(
            $q$SELECT jsonb_build_object('value', %s) FROM puller._secrets WHERE name = %L$q$,
            puller._pgcrypto_call('pgp_sym_decrypt', 'sealed'), p_name) INTO opened;
    END IF;
    RETURN opened;
EXCEPTION WHEN OTHERS THEN
    RETURN jsonb_build_object('error', SQLERRM);
END $$;
