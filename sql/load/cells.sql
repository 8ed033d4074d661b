{# How DuckDB reads files. Text files are read as text and converted here, since its own casts
   round 1.5 to 2 and take 01/02/20 for the year 1. `group` is files that share a layout. #}

{# The rows of the files that are not blank, in columns c0, c1 and so on. #}
{% macro rows(group) %}
{% set layout = group.layout %}
{% if layout.delimiter is none %}
SELECT {% for name, type in layout.stored %}{{ name | identifier }} AS c{{ loop.index0 }}, {% endfor +%}
FROM read_parquet([{{ group.paths }}], hive_partitioning = FALSE)
{% else %}
SELECT * FROM read_csv(
    [{{ group.paths }}], auto_detect = FALSE, header = TRUE, hive_partitioning = FALSE,
    columns = { {% for name in layout.columns %}c{{ loop.index0 }}: 'VARCHAR', {% endfor %} },
    delim = {{ layout.delimiter }}, compression = {{ group.compression }},
    quote = {{ '"' if layout.quoted else '' }}, escape = {{ '"' if layout.quoted else '' }},
    {# If the empty string were a null, a row with one delimiter too many would pass. #}
    nullstr = [{{ layout.nulls }}], allow_quoted_nulls = FALSE,
    max_line_size = {{ group.max_row_bytes }}, buffer_size = {{ group.max_row_bytes * 2 }}
)
WHERE CASE WHEN c0 >= '!' THEN TRUE
    ELSE regexp_matches(concat({% for name in layout.columns %}c{{ loop.index0 }}, {% endfor %}''), '\S') END
{% endif %}
{% endmacro %}

{% macro type(column) %}
{% if column.kind == 'integer' %}BIGINT{% elif column.kind == 'float' %}DOUBLE
{%- elif column.kind == 'date' %}DATE{% elif column.kind == 'datetime' %}TIMESTAMP
{%- else %}VARCHAR{% endif %}
{% endmacro %}

{# A cell as text. A moment is given in UTC, so that the machine's time zone changes nothing. #}
{% macro text(column) %}
{% if column.stored == 'VARCHAR' %}c{{ column.position }}
{%- elif column.stored == 'TIMESTAMP WITH TIME ZONE' %}
CAST(make_timestamp(epoch_us(c{{ column.position }})) AS VARCHAR)
{%- elif column.stored == 'BLOB' %}decode(c{{ column.position }})
{%- else %}CAST(c{{ column.position }} AS VARCHAR){% endif %}
{% endmacro %}

{# Whether a cell that could not be converted stands for no value. #}
{% macro is_missing(column, group) %}
{% if column.filled %}FALSE
{%- else %}COALESCE(trim({{ text(column) }}), '') IN ('', {{ group.null_words }}){% endif %}
{% endmacro %}

{# A cell as its column's type, or an error. #}
{% macro value(column, group) %}
{% if column.position is none %}
CAST(NULL AS {{ type(column) }})
{% elif column.exact and not column.filled %}
CAST(c{{ column.position }} AS {{ type(column) }})
{% else %}
{% set checked %}
COALESCE({{ converted(column, group) }},
    CASE WHEN {{ is_missing(column, group) }} THEN NULL ELSE error('bad value') END)
{% endset %}
{% if column.filled %}
{{ checked }}
{% else %}
CASE WHEN {{ text(column) }} <> '' THEN {{ checked }} END
{% endif %}
{% endif %}
{% endmacro %}

{# A cell as its column's type, or null if it is not one. The usual spelling is tried first. #}
{% macro converted(column, group) %}
{% set v = text(column) %}
{% if column.kind == 'integer' %}
{{ integer(v, 2 ** 24 if column.stored == 'FLOAT' else 2 ** 53) }}
{% elif column.kind == 'float' %}
{{ number(v, group.layout.decimal_comma) }}
{% elif column.kind in ('date', 'datetime') %}
{{ moment(v, type(column), group.date_order) }}
{% elif column.stored in ('FLOAT', 'DOUBLE') %}
    {# pandas stores a column of digits as floats once it has a gap. #}
    CASE WHEN {% if column.kind == 'code' %}regexp_full_match({{ v }}, '\d{4,15}\.0'){% else %}{{ v }} <> 'nan'{% endif +%}
        THEN regexp_replace({{ v }}, '\.0$', '') END
{% elif column.flag %}
    CASE WHEN trim({{ v }}, ' "') NOT IN ('', {{ group.null_words }}) THEN trim({{ v }}, ' "') END
{% else %}
    CASE WHEN contains({{ v }}, chr(0)) THEN NULL
    {% if not group.layout.quoted %}
    {# Athena's layout after a tool that does escape quotes has saved it. #}
    WHEN starts_with({{ v }}, '"') AND regexp_full_match({{ v }}, '"(([^"]*"")+[^"]*)?"')
        THEN NULLIF(replace({{ v }}[2:-2], '""', '"'), '')
    {% endif %}
    {% if column.trimmed %}
    {# trim() takes longer than all the rest of reading, so it is kept for cells that may need it. #}
    WHEN {{ v }} < '!' OR suffix({{ v }}, ' ') OR strlen({{ v }}) > length({{ v }})
        THEN NULLIF(trim({{ v }}), '')
    {% endif %}
    ELSE {{ v }} END
{% endif %}
{% endmacro %}

{# 1.0 and R's 1e+05 are whole numbers, but only while they are too small to have been rounded:
   a float keeps digits up to `exact`, and a spreadsheet shows eleven. #}
{% macro integer(v, exact) %}
CASE WHEN contains({{ v }}, '.') OR contains({{ v }}, 'e') OR contains({{ v }}, 'E')
THEN CASE WHEN TRY_CAST({{ v }} AS DOUBLE) % 1 = 0 AND abs(TRY_CAST({{ v }} AS DOUBLE))
        < CASE WHEN {{ v }} ILIKE '%e%' THEN 1e11 ELSE {{ exact }} END
    THEN TRY_CAST({{ v }} AS BIGINT) END
ELSE TRY_CAST({{ v }} AS BIGINT) END
{% endmacro %}

{# 1,234 has two readings unless the file is known to use decimal commas, and then 1.234 has. #}
{% macro number(v, decimal_comma) %}
CASE WHEN contains({{ v }}, {{ '.' if decimal_comma else ',' }})
    AND regexp_full_match(trim({{ v }}), '[-+]?[1-9]\d{0,2}[.,]\d{3}') THEN NULL
WHEN contains({{ v }}, ',') THEN {{ finite(dotted(v)) }}
ELSE {{ finite(v) }} END
{% endmacro %}

{% macro dotted(v) %}replace({{ v }}, ',', '.'){% endmacro %}

{% macro finite(v) %}
CASE WHEN isfinite(TRY_CAST({{ v }} AS DOUBLE)) THEN TRY_CAST({{ v }} AS DOUBLE) END
{% endmacro %}

{# The date and time as written, whatever zone follows them. Years need four digits. #}
{% macro moment(v, type, order) %}
{% set days = ['%d-%b-%Y', '%d%b%Y', '%d %b %Y', '%b %d, %Y', '%Y/%m/%d', '%Y-%m-%d'] + {
    'dmy': ['%d/%m/%Y', '%d.%m.%Y', '%d-%m-%Y'], 'mdy': ['%m/%d/%Y', '%m.%d.%Y', '%m-%d-%Y']
}.get(order, []) %}
{% set times = ['', ' %H:%M:%S', ' %H:%M', ' %I:%M:%S %p', ' %I:%M %p', ':%H:%M:%S'] %}
CASE WHEN {{ v }} LIKE '____-__-__%' AND NOT suffix({{ v }}, 'M') AND NOT suffix({{ v }}, 'm')
    THEN TRY_CAST({{ v }} AS {{ type }})
WHEN regexp_full_match(trim({{ v }}), '\d{8}') THEN CAST(try_strptime({{ v }}, '%Y%m%d') AS {{ type }})
WHEN regexp_full_match(trim({{ v }}), '\d{4}-\d\d-\d\d[^mM]*') THEN TRY_CAST({{ v }} AS {{ type }})
WHEN regexp_full_match(trim({{ v }}), '\d{4}[-/].*|(\d\d?[-/.]\d\d?[-/.]|\d\d?.?[A-Za-z]{3}.?|\w{3} \d\d?, )\d{4}.*')
    THEN CAST(try_strptime({{ v }}, [
        {% for time in times %}{% for day in days %}{{ day + time }}, {% endfor %}{% endfor %}
    ]) AS {{ type }})
END
{% endmacro %}
