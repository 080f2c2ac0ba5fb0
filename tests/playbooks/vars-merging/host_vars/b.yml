{conf: {own: 1}}
