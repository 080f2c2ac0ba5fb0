doubled: "{{ count * 2 }}"
