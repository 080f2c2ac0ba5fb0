{conf: {two: 1}}
