-- Secrets: in Supabase Vault where it is installed, or else sealed with pgcrypto under a root key
-- that is a file. Neither a secret nor the root key is ever a literal or a parameter, because
-- those reach logs, plans and pg_stat_statements. A secret arrives by COPY into pg_temp.incoming.

CREATE OR REPLACE FUNCTION puller._vault() RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN EXISTS (SELECT FROM pg_extension WHERE extname = 'supabase_vault') THEN 'supabase'
        WHEN (SELECT root_key_file FROM puller._install) IS NOT NULL THEN 'built-in'
    END
$$;

-- The text of a call to pgcrypto, which may be in any schema.
CREATE OR REPLACE FUNCTION puller._pgcrypto(routine text, argument text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format('%s.%I(%s, pg_read_file(%L))',
                  extnamespace::regnamespace, routine, argument, root_key_file)
    FROM pg_extension, puller._install WHERE extname = 'pgcrypto'
$$;

CREATE OR REPLACE FUNCTION puller._drop_secret(secret text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    home uuid;
BEGIN
    DELETE FROM puller._secrets WHERE name = secret RETURNING vault_id INTO home;
    IF home IS NOT NULL AND puller._vault() = 'supabase' THEN
        DELETE FROM vault.secrets WHERE id = home;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION puller._seal_incoming(secret text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    home uuid;
BEGIN
    PERFORM puller._drop_secret(secret);
    IF puller._vault() = 'supabase' THEN
        -- create_secret writes its argument to the table and the WAL before it encrypts it.
        home := vault.create_secret('placeholder', NULL, 'n8n-puller: ' || secret);
        PERFORM vault.update_secret(home, value) FROM pg_temp.incoming;
        INSERT INTO puller._secrets (name, vault_id) VALUES (secret, home);
    ELSE
        EXECUTE format(
            'INSERT INTO puller._secrets (name, sealed) SELECT %L, %s FROM pg_temp.incoming',
            secret, puller._pgcrypto('pgp_sym_encrypt', 'value'));
    END IF;
END $$;

-- {"value": ...}, {"error": ...} if it cannot be opened, or null if there is none.
CREATE OR REPLACE FUNCTION puller._secret(secret text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    stored puller._secrets := (SELECT s FROM puller._secrets s WHERE name = secret);
    opened jsonb;
BEGIN
    IF stored.vault_id IS NOT NULL THEN
        SELECT jsonb_build_object('value', decrypted_secret) INTO STRICT opened
        FROM vault.decrypted_secrets WHERE id = stored.vault_id;
    ELSIF stored.sealed IS NOT NULL THEN
        EXECUTE format(
            $q$SELECT jsonb_build_object('value', %s) FROM puller._secrets WHERE name = %L$q$,
            puller._pgcrypto('pgp_sym_decrypt', 'sealed'), secret) INTO opened;
    END IF;
    RETURN opened;
EXCEPTION WHEN OTHERS THEN
    RETURN jsonb_build_object('error', SQLERRM);
END $$;
