{# How DuckDB reads files. Text files are read as text and converted here, since its own casts
   round 1.5 to 2 and take 01/02/20 for the year 1. `group` is files that share a layout. #}
{% import 'load/spellings.sql' as spelt %}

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
{%- else %}COALESCE(lower(trim({{ text(column) }})), '') IN ('', {{ group.rules.missing }}){% endif %}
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

{# A cell as its column's type, or null if it is not one. #}
{% macro converted(column, group) %}
{% set v = text(column) %}
{% if column.kind == 'integer' %}
{{ spelt.integer(v, column.stored, group.rules) }}
{% elif column.kind == 'float' %}
{{ spelt.number(v, ',' if group.layout.decimal_comma else '.', group.rules) }}
{% elif column.kind in ('date', 'datetime') %}
{{ spelt.moment(v, type(column), group.day_rewrites, group.rules) }}
{% elif column.stored in ('FLOAT', 'DOUBLE') %}
    {# pandas stores a column of digits as floats once it has a gap. #}
    CASE WHEN {% if column.kind == 'code' %}regexp_full_match({{ v }}, '\d{4,15}\.0'){% else %}{{ v }} <> 'nan'{% endif +%}
        THEN regexp_replace({{ v }}, '\.0$', '') END
{% elif column.flag %}
    CASE WHEN {{ v }} IN ('S', 'C', 'D', 'U') THEN {{ v }}
        WHEN lower(trim({{ v }}, ' "')) NOT IN ('', {{ group.rules.missing }}) THEN trim({{ v }}, ' "') END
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
