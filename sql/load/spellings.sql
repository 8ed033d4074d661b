{# The text `v` as a number or a date, or null if it is not one. Each macro tries the usual spelling
   first and patterns only after it. `rules` and `rewrites` are from ingest/spellings.py. #}

{# DuckDB's cast would round 1.5 and accept 1_0 and 0x1F. 1.0 is whole only while it is too small
   to have been rounded, as a float or by a spreadsheet. #}
{% macro integer(v, stored, rules) %}
{% set exact = {'FLOAT': 2 ** 24, 'VARCHAR': 10 ** 15}.get(stored, 2 ** 53) %}
CASE WHEN CAST(TRY_CAST({{ v }} AS BIGINT) AS VARCHAR) = {{ v }} THEN CAST({{ v }} AS BIGINT)
WHEN regexp_full_match({{ v }}, '\s*[+-]?\d+(\.0*|,(00?|0{4,}))\s*')
    THEN CASE WHEN abs(CAST({{ dotted(v) }} AS DOUBLE)) < {{ exact }}
        THEN CAST({{ dotted(v) }} AS BIGINT) END
WHEN regexp_full_match({{ v }}, '\s*[+-]?\d+\s*') OR regexp_matches({{ v }}, {{ rules.exact_exponent }})
    THEN CASE WHEN TRY_CAST({{ v }} AS DOUBLE) % 1 = 0 THEN TRY_CAST({{ v }} AS BIGINT) END
WHEN regexp_full_match({{ signed(v) }}, {{ rules.grouped + '|-\\d+' }})
    THEN TRY_CAST(regexp_replace({{ signed(v) }}, '[^-\d]', '', 'g') AS BIGINT)
END
{% endmacro %}

{# `mark` is the file's decimal mark. The other one is refused where it could be either, as in
   1,234: the first rows are too little to say that it groups thousands. #}
{% macro number(v, mark, rules) %}
{% set other = ',' if mark == '.' else '.' %}
{% set is_own %}regexp_full_match({{ signed(v) }}, {{ rules.numbers[mark] }}){% endset %}
{% set is_other %}contains({{ v }}, {{ other }}) AND regexp_full_match({{ signed(v) }}, {{ rules.numbers[other] }}){% endset %}
COALESCE(
    CASE WHEN NOT (contains({{ v }}, {{ other }}) OR contains({{ v }}, '_'))
        THEN {{ finite(v if mark == '.' else dotted(v)) }} END,
    CASE WHEN {{ is_other }} THEN CASE WHEN NOT {{ is_own }} THEN {{ finite(ungrouped(v, other)) }} END
    WHEN {{ is_own }} THEN {{ finite(ungrouped(v, mark)) }} END
)
{% endmacro %}

{% macro ungrouped(v, mark) %}
replace(regexp_replace({{ signed(v) }}, {{ '[^-+\\deE' + mark + ']' }}, '', 'g'), ',', '.')
{% endmacro %}

{% macro finite(v) %}
CASE WHEN isfinite(TRY_CAST({{ v }} AS DOUBLE)) THEN TRY_CAST({{ v }} AS DOUBLE) END
{% endmacro %}

{% macro dotted(v) %}replace({{ v }}, ',', '.'){% endmacro %}

{% macro signed(v) %}replace({{ v }}, chr(8722), '-'){% endmacro %}

{# The date and time as written, whatever zone follows them. DuckDB would take PM for a zone. #}
{% macro moment(v, type, rewrites, rules) %}
COALESCE(
    CASE WHEN {{ v }} LIKE '____-__-__%'
            AND NOT (suffix({{ v }}, 'M') OR suffix({{ v }}, 'm') OR suffix({{ v }}, ' '))
        THEN TRY_CAST({{ v }} AS {{ type }})
    WHEN strlen({{ v }}) = 8 AND regexp_full_match({{ v }}, '\d{8}')
        THEN CAST(try_strptime({{ v }}, '%Y%m%d') AS {{ type }})
    END,
    {{ day(v, rewrites, rules) }}{% if type | trim == 'TIMESTAMP' %} + {{ clock(v, rules) }}{% endif +%}
)
{% endmacro %}

{# Years need four digits, since a CDM holds both births in 1925 and visits in 2025. #}
{% macro day(v, rewrites, rules) %}
CAST(try_strptime(regexp_extract(
    {% for _ in range(rewrites | length + 2) %}regexp_replace({% endfor +%}
        lower(trim(regexp_replace({{ v }}, {{ rules.time }}, ''))),
        {{ rules.weekday }}, ''),
        {% for pattern, parts in rewrites %}
        {{ pattern }}, {{ parts }}),
        {% endfor %}
        '\|([a-z]{3})[a-z]\|', '|\1|'),
    '^\d{4}\|.*'
), ['%Y|%m|%d', '%Y|%b|%d', '%Y|%B|%d']) AS DATE)
{% endmacro %}

{# The time of day, which is midnight if none is written. #}
{% macro clock(v, rules) %}
list_transform([regexp_extract(
    regexp_extract({{ v }}, {{ rules.time }}) || regexp_extract({{ v }}, '^\s*\d{8}[tT]?(\d{4,6})', 1),
    '(?i)(\d\d?)[:.]?(\d\d)(?:[:.]?(\d\d)(?:[.,:](\d+))?)? ?(?:([ap])\.?m)?',
    ['hour', 'minute', 'second', 'fraction', 'half']
)], lambda t: TRY_CAST(printf('%d:%s:%s.%s0',
    CASE lower(t.half)
        WHEN 'a' THEN CAST(t.hour AS INTEGER) % 12
        WHEN 'p' THEN CAST(t.hour AS INTEGER) % 12 + 12
        ELSE CAST('0' || t.hour AS INTEGER)
    END, lpad(t.minute, 2, '0'), lpad(t.second, 2, '0'), t.fraction
) AS TIME))[1]
{% endmacro %}
