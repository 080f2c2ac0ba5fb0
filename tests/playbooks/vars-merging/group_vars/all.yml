{conf: {file: 1, list: [2]}, rank: all}
