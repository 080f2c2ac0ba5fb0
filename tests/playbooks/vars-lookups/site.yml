- hosts: all
  gather_facts: false
  ignore_errors: true
  vars:
    word: "{{ 'wo' ~ 'rd' }}"
    users: [{name: a, keys: [1, 2], deep: {list: [x]}}, {name: b, keys: [], deep: {list: []}}]
  tasks:
    - name: show
      debug: {msg: "{{ [lookup('env', 'NOT_SET'), lookup('env', 'NOT_SET', default='x'), lookup('env', 'NOT_SET', default=undef()) | d('u'), q('env', 'NOT_SET', 'NOR_THIS')] }}"}
    - name: show
      debug: {msg: "{{ [lookup('file', 'a.txt'), lookup('file', 'files/a.txt', lstrip=true, rstrip=false), lookup('file', 'no', errors='ignore'), q('file', 'no', errors='ignore')] }}"}
    - name: show
      debug: {msg: "{{ lookup('file', 'no') | d('x') }}"}
    - name: show
      debug: {msg: "{{ [q('fileglob', '*.txt', 'conf.d/*') | map('basename'), lookup('fileglob', 'no*'), q('fileglob', 'templates/*') | map('basename')] }}"}
    - name: show
      debug: {msg: "{{ [lookup('template', 't.j2'), lookup('template', 't.j2', template_vars={'extra': 1})] }}"}
    - name: show
      debug: {msg: "{{ [lookup('vars', 'word'), lookup('vars', 'no', default=1), lookup('vars', 'no') | d(2), q('varnames', '^wo', 'sers$')] }}"}
    - name: show
      debug: {msg: "{{ [lookup('first_found', ['no'], skip=true), lookup('first_found', {'files': ['no'], 'skip': true})] }}"}
    - name: show
      debug: {msg: "{{ q('first_found', [nothing ~ '.txt', 'a.txt']) | map('basename') }}"}
    - name: show
      debug: {msg: "{{ [lookup('first_found', ['no'], errors='ignore'), q('first_found', {'files': 'no,b.conf', 'paths': 'x:files/conf.d'}) | map('basename')] }}"}
    - name: show
      debug: {msg: "{{ lookup('first_found', files=['no', 'a.txt'], paths=['templates/../files']) | relpath(playbook_dir) }}"}
    - name: show
      debug: {msg: "{{ [q('items', [1, [2, [3]]], 4), q('list', [1], 2), q('indexed_items', ['a', ['b']]), q('dict', {'a': 1}), lookup('dict', {'a': 1}), lookup('items', [1, 2])] }}"}
    - name: show
      debug: {msg: "{{ [q('subelements', users, 'keys') | map('last'), q('subelements', users, 'deep.list') | map('last'), q('subelements', users, 'no', {'skip_missing': true})] }}"}
    - name: show
      debug: {msg: "{{ [q('nested', [1, 2], [[3, 4], 5]), q('together', [1, 2], [3]), q('nested', [1], [])] }}"}
    - name: show
      debug: {msg: "{{ [q('sequence', '3'), q('sequence', '2-8/3:n%02d'), q('sequence', start=3, end=1, stride=-1), q('sequence', 'count=0'), q('sequence', 'start=0 count=2 format=%x')] }}"}
    - name: show
      debug: {msg: "{{ q('sequence', 'start=1 end=0') }}"}
    - name: show
      debug: {msg: "{{ [lookup('ini', 'user section=db file=app.ini'), lookup('ini', 'port', 'empty', section='db', file='app.ini'), lookup('ini', 'no', section='db', file='app.ini', default='x')] }}"}
    - name: show
      debug: {msg: "{{ [lookup('ini', 'user.name type=properties file=app.properties'), q('ini', 'us.*', section='db', file='app.ini', re=true)] }}"}
    - name: show
      debug: {msg: "{{ lookup('ini', 'url', section='db', file='app.ini') }}"}
    - name: show
      debug: {msg: "{{ lookup('ini', 'url', section='db', file='app.ini', interpolation=false, encoding='utf-8', allow_no_value=true) }}"}
    - name: show
      debug: {msg: "{{ q('ini', item[1], section=item[0], file='odd.ini', allow_no_value=true, default='d') }}"}
      loop: [[a, k], [a, long], [b, k], [b, alone]]
    - name: show
      debug: {msg: "{{ q('ini', '.*', section='b', file='odd.ini', allow_none=true, re=true) }}"}
    - name: show
      debug: {msg: "{{ q('ini', 'no', section='db', file='app.ini', default=item) }}"}
      loop: [false, [], null, 0]
    - name: show
      debug: {msg: "{{ q('ini', 'user section=db default=two words file=app.ini', 'no section=db default=two words file=app.ini') }}"}
    - name: show
      debug: {msg: "{{ [q('first_found', ['a.txt'], skip=true), lookup('template', 'own.j2')] }}"}
    - name: a key alone
      debug: {msg: "{{ q('ini', 'alone', section='b', file='odd.ini') }}"}
    - name: show
      debug: {msg: "{{ [lookup('password', 'files/kept'), lookup('password', '/dev/null length=7 chars=digits') | length] }}"}
    - name: show
      debug: {msg: "{{ [lookup('password', '/dev/null', seed='one'), lookup('password', '/dev/null seed=two length=8 chars=ascii_lowercase,digits'), lookup('password', '/dev/null', seed=3, chars=['hexdigits'])] }}"}
    - name: show
      debug: {msg: "{{ [lookup('pipe', 'echo a; echo b'), q('lines', 'echo a; echo b'), lookup('pipe', 'cat files/conf.d/b.conf')] }}"}
    - name: show
      debug: {msg: "{{ lookup('pipe', 'false') }}"}
    - name: show
      debug: {msg: "{{ lookup('password', '/dev/null seed=one length=60 chars=punctuation') }}"}
    - {name: show, debug: {msg: "{{ item }}"}, with_nested: [[1, 2], word]}
    - {name: show, debug: {msg: "{{ item }}"}, with_together: [[1, 2], word]}
    - {name: show, debug: {msg: "{{ item }}"}, with_indexed_items: [a, [b, c]]}
    - {name: show, debug: {msg: "{{ item }}"}, with_lines: echo a}
    - {name: show, debug: {msg: "{{ item }}"}, with_dict: {a: 1}}
    - {name: show, debug: {msg: "{{ item }}"}, with_dict: [{a: 1}, {b: 2}]}
    - {name: show, debug: {msg: "{{ item }}"}, with_items: word}
    - {name: show, debug: {msg: "{{ item }}"}, with_subelements: ["{{ users }}", keys, {skip_missing: true}]}
    - {name: show, debug: {msg: "{{ item }}"}, with_sequence: "start=1 end={{ 2 }}"}
    - {name: show, debug: {msg: "{{ item | basename }}"}, with_fileglob: ["conf.d/*.conf"]}
    - {name: show, debug: {msg: "{{ item }}"}, with_file: [a.txt]}
    - {name: show, debug: {msg: "{{ item }}"}, with_first_found: [{files: ["{{ nothing }}", "no"], skip: true}]}
    - {name: show, debug: {msg: "{{ item | basename }}"}, with_first_found: ["{{ nothing }}.txt", a.txt]}
