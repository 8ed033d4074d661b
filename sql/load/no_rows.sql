{# No rows, in the columns of a file that is absent. #}
SELECT {% for column, type in types.items() %}CAST(NULL AS {{ type }}) AS {{ column | identifier }}, {% endfor +%}
WHERE FALSE
