conf: {deep: {included: 1}}
