{# One row for each column of a table, and then for each of its properties. #}
DESCRIBE TABLE EXTENDED {{ table }}
