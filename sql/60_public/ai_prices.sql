CREATE OR REPLACE VIEW puller.ai_prices AS
SELECT provider, nullif(model, '') AS model, input_price, output_price, coalesce(is_own, false) AS is_own
FROM puller._ai_models m LEFT JOIN LATERAL (
    SELECT * FROM puller._ai_prices WHERE model_id = m.id AND since <= now() AND above_tokens < 0
    ORDER BY is_own DESC, since DESC LIMIT 1) price ON true
UNION ALL
SELECT NULL, model, input_price, output_price, true FROM puller._own_ai_prices own
WHERE NOT EXISTS (SELECT FROM puller._ai_models WHERE lower(model) = own.model);

COMMENT ON VIEW puller.ai_prices IS 'Today''s price of each model that was called, and your own prices. Change one with: puller price set';
COMMENT ON COLUMN puller.ai_prices.provider IS 'Null for a price of yours that no call has used under this name.';
COMMENT ON COLUMN puller.ai_prices.model IS 'As n8n named it.';
COMMENT ON COLUMN puller.ai_prices.input_price IS 'US dollars for a million tokens of a short prompt. Null if unknown.';
COMMENT ON COLUMN puller.ai_prices.output_price IS 'US dollars for a million tokens of an answer.';
COMMENT ON COLUMN puller.ai_prices.is_own IS 'True if you set it. Otherwise it is from the package genai-prices.';
