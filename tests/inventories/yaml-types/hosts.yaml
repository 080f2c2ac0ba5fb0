g:
  hosts:
    h:
      yes_: yes
      off_: off
      octal: 0644
      sexagesimal: 1:30
      float: 1.5e+3
      none: ~
      day: 2020-01-02
      quoted: "1"
      block: |
        one
        two
      nested: {a: [1, {b: c}]}
      template: "{{ octal }}"
      plain: !unsafe "{{ octal }}"
