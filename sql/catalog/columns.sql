{# One row for each column of each table or view that this user can see. #}
{{ db.columns() }}
