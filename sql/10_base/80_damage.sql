-- A restore by hand can leave tombstones without the salt that they were made with, or leave them
-- out. Such a store no longer knows who was erased, so it must not pull.

-- Null if the store is whole.
CREATE FUNCTION puller._get_damage() RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE
        -- A dump of format 1 has no _beginnings, but brings back a table that a migration dropped.
        WHEN count(*) > 1 OR to_regclass('puller._forgotten') IS NOT NULL
            THEN 'a dump was loaded over it'
        -- A restore adds foreign keys after all the data.
        WHEN count(*) = 0 OR NOT EXISTS (
            SELECT FROM pg_constraint WHERE conrelid = 'puller._tombstones'::regclass AND contype = 'f')
            THEN 'a restore has not finished'
    END FROM puller._beginnings
$$;

CREATE FUNCTION puller._refuse_if_damaged() RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    damage text := puller._get_damage();
BEGIN
    IF damage IS NOT NULL THEN
        RAISE EXCEPTION 'The store is not whole: %. Nothing is pulled, as erased people could '
                        'come back. Run: puller doctor', damage;
    END IF;
END $$;
