{# Removes a table or a view. Without CASCADE, anything built on it stops the load instead. #}
DROP {% if kind == 'VIEW' %}VIEW{% else %}TABLE{% endif %} {{ name }}
