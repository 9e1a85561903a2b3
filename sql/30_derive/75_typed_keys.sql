-- What a typed email, phone or id may mean. core/keys.py is the definition, and this is as much of
-- it as puller.lead_key and puller.search need to work without Python. A test holds the two together.

-- The database's own locale may know only ASCII.
DO $$ BEGIN
    EXECUTE format('CREATE FUNCTION puller._lower(p_text text) RETURNS text LANGUAGE sql IMMUTABLE AS %L',
        'SELECT lower(p_text' || CASE WHEN EXISTS (SELECT FROM pg_collation WHERE collname = 'und-x-icu')
                                      THEN ' COLLATE "und-x-icu")' ELSE ')' END);
END $$;

CREATE FUNCTION puller._read_email(p_typed text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT btrim(substring(puller._lower(translate(p_typed, U&'\2019', ''''))
                           FROM '[^\s<>"(),;:]+@[^\s<>"(),;:?]+\.[^\s<>"(),;:?]+'), '.''')
$$;

-- The digits, after a plus if the number was written with its country code.
CREATE FUNCTION puller._read_phone(p_typed text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT regexp_replace(regexp_replace(number, '[^+0-9]', '', 'g'), '^(\+|00)+', '+')
    FROM regexp_replace(
        regexp_replace(normalize(p_typed, NFKC), '^(\d+)(:\d+)?@(s\.whatsapp\.net|c\.us)$', '+\1'),
        '^(tel|whatsapp|sms):|\s*(x|ext\.?|#)\s*\d+$|(?<=^\d{7,15})\.0+$|(?<=\d ?)\(0\)'
        || '|(?<=(\d\D*){7})/.*', '', 'gi') number
    WHERE number ~ '^[''(\s]*\+?[0-9\s()./\u2010-\u2015-]+$' AND number ~ '(\d\D*){7}'
$$;

-- An international number without its country code, and without a 0 that was left before the rest.
CREATE FUNCTION puller._national_part(p_digits text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT ltrim(substr(p_digits, CASE
        WHEN p_digits ~ '^[17]' THEN 2
        WHEN p_digits ~ '^(2[07]|3[0-469]|4[013-9]|5[1-8]|6[0-6]|8[1246]|9[0-58])' THEN 3
        ELSE 4 END), '0')
$$;

-- A national number, as an international one in each country that the rules name.
CREATE FUNCTION puller._add_country_codes(p_phone text) RETURNS text[] LANGUAGE sql STABLE AS $$
    SELECT ARRAY(
        SELECT DISTINCT code || national FROM puller._rules_in_force,
            jsonb_to_record(definition -> 'country') country (code text, trunk_prefix text, lengths integer[]),
            unnest(ARRAY[substring(p_phone FROM '^' || trunk_prefix || '(.*)'), p_phone]) national
        WHERE p_phone NOT LIKE '+%' AND length(national) = ANY (lengths))
$$;

CREATE FUNCTION puller._clean_typed(p_typed text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT btrim(translate(normalize(p_typed), U&'\00a0\200b\feff\202a\202c\202d\200e\200f\2060', ' '), E' \t\r\n')
$$;

-- The identifiers that it may be, likeliest first.
CREATE FUNCTION puller._read_identifiers(p_typed text) RETURNS text[] LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN typed ~ '^(email|phone|id):' THEN ARRAY[typed] END
        || ARRAY['email:' || puller._read_email(typed)]
        || ARRAY(SELECT 'phone:' || unnest(puller._add_country_codes(phone) || ARRAY[
               ltrim(phone, '+'),
               regexp_replace(substring(phone FROM '^\+(.*)'),
                              '0(?=' || puller._national_part(substr(phone, 2)) || '$)', '')]))
        || ARRAY['id:' || typed, 'email:' || typed]
    FROM puller._clean_typed(p_typed) typed, puller._read_phone(typed) phone
$$;

-- The search terms under which it may be indexed. See core/privacy/terms.py.
CREATE FUNCTION puller._read_terms(p_typed text) RETURNS text[] LANGUAGE sql STABLE AS $$
    SELECT array_remove(
        ARRAY['e:' || puller._read_email(typed), 'i:' || typed,
              'n:' || ltrim(coalesce(digits, substring(typed FROM '^\d+$')), '0'),
              CASE WHEN international = '{}' THEN 'w:' || ltrim(digits, '0') END]
        || ARRAY(SELECT unnest(ARRAY['+' || number, 'n:' || number,
                                     'n:' || substring(puller._national_part(number) FROM '^\d{7,}')])
                 FROM unnest(international) number)
        -- With no country to go by, a long national number may be stored after any country's code.
        || ARRAY(SELECT 'n:' || code || national FROM ltrim(digits, '0') national, generate_series(1, 999) code
                 WHERE international = '{}' AND length(national) >= 9
                   AND puller._national_part(code || national) = national), NULL)
    FROM puller._clean_typed(p_typed) typed, puller._read_phone(typed) phone, ltrim(phone, '+') digits,
    LATERAL (SELECT puller._add_country_codes(phone)
                    || CASE WHEN phone ~ '^(\+|[1-9]\d{10})' THEN ARRAY[digits] END) numbers (international)
$$;
