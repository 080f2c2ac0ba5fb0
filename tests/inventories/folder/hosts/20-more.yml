web:
  hosts:
    w1: {x: more}
    w2:
