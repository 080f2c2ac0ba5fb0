words: [pear, Apple, fig, apple]
nums: [3, 1, 2]
users:
  - {name: ann, uid: 2, team: ops, keys: [a, b], admin: true}
  - {name: bob, uid: 1, team: Dev, keys: [], admin: false}
  - {name: cy, uid: 3, team: ops, keys: [c]}
conf: {b: 1, a: {x: [1, 2], y: "é"}, c: null}
ports: {80: http, 443: https}
lazy: "{{ nums | map('string') | list }}"
partly: {good: 1, bad: "{{ nowhere }}"}
own: {a: 1, b: "{{ own.a + 1 }}"}
ring: "{{ ring }}"
lines: "one\ntwo\n\nthree\n"
raw_text: !unsafe "{{ 1 + 1 }}"
days: {bare: 2020-01-02, quoted: '2020-01-02', listed: [2020-01-02], lazy: "{{ days.bare }}"}
times: [2020-01-02T03:04:05, 2020-01-02t3:04:05.000Z, 2001-12-14 21:59:43.10 -5, 2001-2-3 4:05:06+5:30]
blob: !!binary /wBh
ascii_blob: !!binary YWJj
ordered: !!omap [{b: 1}, {a: 2}]
pairs: !!pairs [{a: 1}, {a: 2}]
day: 2020-01-02
noon: 2020-01-02 12:00:00
releases: {7.4: old, 8.0: new, ~: none, 2020-01-02: dated}
huge: 1234567890123456789012345678901234567890123
wallet: 0xde0b295669a9fd93d5f28d9ec85e40f4cb697bae
anchored: {a: &shared [1, 2], b: *shared}
twice: {p: "{{ nums }}", q: "{{ nums }}"}
couple: "{{ (1, 2) }}"
who: me
