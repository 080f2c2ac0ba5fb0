os: "from {{ role_name }}"
