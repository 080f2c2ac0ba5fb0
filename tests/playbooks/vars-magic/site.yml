- name: Magic
  hosts: web
  gather_facts: false
  ignore_errors: true
  vars:
    by_file: play
    name_of_key: made
    lazy: {good: 1, bad: "{{ nothing }}"}
    keyed: {"{{ name_of_key }}": 1}
    left_out: {a: "{{ omit }}", b: [1, "{{ omit }}"]}
    raw: !unsafe "{{ kept }}"
    arguments: {msg: whole}
    text_arguments: msg=text
    day: 2020-01-02
    nothing_at_all: "{{ none }}"
  vars_files:
    - ["vars/absent.yml", "vars/{{ flavour }}.yml"]
    - "{{ next_file }}.yml"
    - "vars/{{ which }}.yml"
  vars_prompt:
    - {name: asked, prompt: Well}
    - {name: unasked, default: fallback, private: false}
  environment: {OUTER: play}
  tasks:
    - name: show
      debug: {msg: "{{ [a, b, c, e, asked, unasked, by_file, chained, late | d('-')] }}"}
    - set_fact: which=learnt yes_text=yes number=3 cacheable=true
    - name: show
      debug: {msg: "{{ [late | d('-'), yes_text, number] }}"}
    - set_fact: {"{{ name_of_key }}_fact": 2, word: "true", gone: "{{ omit }}"}
    - name: show
      debug: {msg: "{{ [made_fact, word, gone is defined] }}"}
    - name: show
      debug: {msg: "{{ [lazy.good, lazy | length, lazy.keys() | list, lazy.bad is defined, 'bad' in lazy] }}"}
    - name: show
      debug: {msg: "{{ keyed }}"}
    - name: show
      debug: {msg: "{{ left_out }}"}
    - name: show
      debug: {msg: "{{ [raw, day | string, nothing_at_all] }}"}
    - name: show
      debug: {msg: {"{{ name_of_key }}": 1}}
    - name: show
      debug: "{{ arguments }}"
    - name: show
      debug: "{{ text_arguments }}"
    - {name: show, debug: , args: "{{ arguments }}"}
    - {name: show, debug: msg=inline, args: {msg: args}}
    - name: show
      debug: msg="two words {{ a }}" verbosity=0
    - name: show
      debug: msg={{ b | first }}
    - name: show
      debug: {"{{ 'msg' }}": templated key}
    - name: show
      action: debug msg=action
    - name: show
      action: {module: debug, msg: mapping}
    - name: show
      action: "{{ 'debug' }} msg=templated"
    - name: show
      action: {module: "{{ 'debug' }}", msg: templated}
    - name: show
      local_action: debug msg={{ inventory_hostname }}
    - name: show
      debug: {msg: "{{ omit }}"}
    - {name: show, debug: , module_defaults: {debug: {msg: default}}}
    - {name: show, debug: {msg: "{{ omit }}"}, module_defaults: {ansible.builtin.debug: {msg: default}}}
    - {name: show, debug: {msg: tagged}, when: , vars: , notify: , environment: , become: }
    - {name: show, debug: {msg: "{{ item }}"}, loop: [1], loop_control: {}}
    - {name: show, debug: {msg: "no loop"}, loop: , register: }
    - {shell: echo $OUTER $INNER, environment: [{INNER: "{{ a }}"}], register: said}
    - name: show
      debug: {msg: "{{ [said.stdout, environment] }}"}
    - name: show
      debug: {msg: "{{ [inventory_hostname_short, group_names, groups, inventory_file | basename, inventory_dir == playbook_dir] }}"}
    - name: show
      debug: {msg: "{{ [hostvars.two.own, hostvars.two.a, hostvars.two.group_names, hostvars.two.by_file is defined, hostvars | list, 'localhost' in hostvars] }}"}
    - name: show
      debug: {msg: "{{ [hostvars.localhost.ansible_connection, hostvars.localhost.group_names, hostvars.nobody is defined, hostvars['one.example'].ansible_host is defined] }}"}
    - name: show
      debug: {msg: "{{ hostvars.two.keys() | sort }}"}
    - name: show
      debug: {msg: "{{ groups.all | map('extract', hostvars, 'own') }}"}
    - name: show
      debug: {msg: "{{ [vars.by_file, vars['own'], 'lazy' in vars, vars.hostvars is defined] }}"}
    - name: show
      debug: {msg: "{{ [ansible_play_name, ansible_play_hosts, ansible_play_batch, ansible_play_hosts_all, play_hosts] }}"}
    - name: show
      debug: {msg: "{{ [ansible_version.major, ansible_version.minor, ansible_run_tags, ansible_skip_tags, ansible_check_mode, ansible_diff_mode, ansible_limit is defined] }}"}
    - name: show
      debug: {msg: "{{ [role_names, role_name is defined, ansible_collection_name is defined, ansible_facts.which, ansible_local is defined] }}"}
    - name: show
      debug: {msg: "{{ [ansible_host, ansible_connection, ansible_user is defined, ansible_port is defined, ansible_become is defined, ansible_playbook_python is defined] }}"}
    - {name: show, debug: {msg: "{{ role_name }} {{ ansible_play_name }}"}, vars: {role_name: mine}}
    - {name: show, debug: {msg: "{{ item }}"}, loop: [1], vars: {item: 2}}
    - {name: show, debug: {msg: "{{ [ansible_host, own, inventory_hostname] }}"}, delegate_to: two}
    - {name: show, debug: {msg: "{{ ansible_host }}"}, delegate_to: localhost}
    - {name: show, debug: {msg: "{{ ansible_host }}"}, delegate_to: "{{ [ansible_host | d(''), 'two'] | last }}"}
- hosts: db
  gather_facts: false
  tasks:
    - {name: show, debug: {msg: "{{ [ansible_host, ansible_connection] }}"}, delegate_to: one.example}
    - {name: show, debug: {msg: "{{ ansible_host }}"}, delegate_to: localhost}
- hosts: web
  gather_facts: false
  tasks:
    - set_fact: {cached: 1, cacheable: true}
    - name: show
      debug: {msg: "{{ [cached, ansible_facts.cached] }}"}
    - set_fact: {ansible_facts: {mine: 1}}
    - name: show
      debug: {msg: "{{ ansible_facts }}"}
- import_playbook: plays/inner.yml
  vars: {handed: import}
- {import_playbook: plays/inner.yml, when: flavour == 'sour'}
- {import_playbook: plays/inner.yml, tags: left}
- {ansible.builtin.import_playbook: "{{ 'plays' }}/inner.yml", become: false}
- hosts: web
  user: nobody
  gather_facts: false
  tasks:
    - name: show
      debug: {msg: "{{ [beside | d('-'), which, ansible_user | d('-')] }}"}
