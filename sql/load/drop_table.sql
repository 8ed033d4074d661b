{# Removes a table or a view. Without CASCADE, anything built on it stops the load instead. #}
DROP {% if is_view %}VIEW{% else %}TABLE{% endif %} {{ name }}
