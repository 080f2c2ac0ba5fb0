numbers: [0644, "644", 0o7, 089, 1e3, 1.0e3, 1.0e+3, .5, -.5, 1., 1.10, 22:22, 1:60, 0:30, 1:2.5, 0b11, 0x_f, 1_0, +1, -0x1F, 1.2.3, 1.0e+20]
words: [y, No, oN, yes, OFF, ~, Null, "", ._, "2001-01-01", "2001-1-1", "2001-12-14 21:59:43.10 -5", "=", "<<", "a: b", "- x", "#", "é", "tab\t", " x"]
tags: [!unsafe 12, !unsafe [12, "12", {a: yes}], ! 12, !!float 1, !!str 1, !!int "7", !!bool "YES", !!null ""]
base: &base {a: 1, b: 1}
merged: {z: 0, <<: [*base, {b: 2, c: 2}], a: 3}
loose: [
"a",
b
]
wrapped: "x
y"
literal: |
  one
  two
folded: >-
  one
  two

  three
long: a line that is long enough to be folded by the emitter, because it goes on well past the eightieth column
nested:
  - name: web
    ports: [80, 443]
    empty: {}
  - [[], [1]]
