{# One row for each of the schemas of a catalog, or of the tables or views of a schema. #}
SHOW {{ kind | safe }}{% if within %} IN {{ within }}{% endif %}
