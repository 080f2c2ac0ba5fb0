{conf: {deep: {web: 1}}, rank: file, second: file}
