{# The rows of a query that is already written. #}
{{ rows }}
