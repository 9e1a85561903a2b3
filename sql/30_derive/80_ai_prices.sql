-- What a model costs. setup/prices.py loads the list.

CREATE FUNCTION puller._find_listed_model(p_provider text, p_model text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT model FROM puller._ai_price_list
    WHERE provider = p_provider AND p_model <> '' AND lower(p_model) ~ pattern ORDER BY rank LIMIT 1
$$;

CREATE FUNCTION puller._replace_price_list(p_version text, p_prices json) RETURNS void
LANGUAGE sql AS $$
    DELETE FROM puller._ai_price_list;
    INSERT INTO puller._ai_price_list
    SELECT * FROM json_populate_recordset(NULL::puller._ai_price_list, p_prices);
    UPDATE puller._ai_models SET listed_as = puller._find_listed_model(provider, model);
    UPDATE puller._install SET price_list_version = p_version;
$$;

-- Null prices give the model back to the list. Returns whether it had a price of the user's.
CREATE FUNCTION puller._set_own_price(p_model text, p_input_price text, p_output_price text)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    had_one boolean;
BEGIN
    DELETE FROM puller._own_ai_prices WHERE model = lower(p_model);
    had_one := FOUND;
    INSERT INTO puller._own_ai_prices (model, input_price, output_price)
    SELECT lower(p_model), p_input_price::numeric, p_output_price::numeric WHERE p_input_price IS NOT NULL;
    RETURN had_one;
END $$;

-- Every price of every model that was called. For a call, the first that applies is the one, in
-- the order: is_own DESC, since DESC, above_tokens DESC. The user's price for a listed model also
-- holds for its other names, such as a dated one.
CREATE VIEW puller._ai_prices AS
SELECT m.id AS model_id, price.* FROM puller._ai_models m, LATERAL (
    (SELECT true AS is_own, '-infinity'::timestamptz AS since, -1::bigint AS above_tokens,
            input_price, output_price
     FROM puller._own_ai_prices own WHERE own.model IN (lower(m.model), lower(m.listed_as))
     ORDER BY own.model = lower(m.model) DESC LIMIT 1)
    UNION ALL
    SELECT false, since, above_tokens, input_price, output_price
    FROM puller._ai_price_list WHERE (provider, model) = (m.provider, m.listed_as)
) price;
