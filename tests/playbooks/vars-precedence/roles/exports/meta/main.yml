dependencies: [{role: leaf, when: false}, {role: leaf, leaf_value: "{{ exported }}"}]
