---
all:
  hosts:
    top:
  vars:
    level: all
  children:
    prod:
      vars:
        level: prod
      children:
        web:
          hosts:
            web[1:3]:2222:
              role: front
            "[2001:db8::1]:22":
        db:
          hosts:
            db1: {ansible_host: 192.0.2.5}
    staging:
      children:
        db:
    empty:
