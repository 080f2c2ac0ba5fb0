a:
  hosts:
    h: {x: 2}
    i:
