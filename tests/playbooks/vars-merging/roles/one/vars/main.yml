{conf: {one: 1}}
