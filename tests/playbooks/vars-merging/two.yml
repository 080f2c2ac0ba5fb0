conf: {deep: {extra: 2}}
