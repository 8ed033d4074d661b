{# Adds the given rows as parameters, which unlike COPY's text can carry bytes. #}
INSERT INTO {{ table }} ({{ columns | map('identifier') | list }})
SELECT * FROM {{ given('rows') }} AS new
