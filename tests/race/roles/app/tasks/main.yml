- name: Check the platform
  assert:
    that: ansible_facts['system'] == 'Linux'

- name: Make the folders
  file: {path: "{{ app_root }}/{{ item }}", state: directory, owner: root, mode: "0755"}
  loop: "{{ app_folders }}"

- name: Write the configuration
  template: {src: app.conf.j2, dest: "{{ app_root }}/conf/app.conf", mode: "0644"}
  notify: Reload the app

- name: Write the sites
  template: {src: site.conf.j2, dest: "{{ app_root }}/conf/sites/{{ item.name }}.conf", mode: "0644"}
  loop: "{{ app_sites }}"
  when: item.enabled
  notify: Reload the app

- name: Remove the sites that are off
  file: {path: "{{ app_root }}/conf/sites/{{ item.name }}.conf", state: absent}
  loop: "{{ app_sites }}"
  when: not item.enabled

- name: Tune the settings
  lineinfile:
    path: "{{ app_root }}/conf/settings"
    regexp: "^{{ item.key }}="
    line: "{{ item.key }}={{ item.value }}"
    create: true
    mode: "0644"
  loop: "{{ app_settings | dict2items }}"

- name: Install the program
  copy: {dest: "{{ app_root }}/bin/app", content: "#!/bin/sh\necho 1.2\n", mode: "0755"}

- name: Look for the database
  stat: {path: "{{ app_root }}/data/db"}
  register: database

- name: Make the database
  command: touch {{ app_root }}/data/db
  when: not database.stat.exists

- name: Ask for the version
  command: "{{ app_root }}/bin/app"
  register: version
  changed_when: false

- name: Remember the version
  set_fact:
    app_version: "{{ version.stdout | trim }}"

- name: Link the current release
  file: {src: "{{ app_root }}/bin/app", dest: "{{ app_root }}/bin/app-{{ app_version }}", state: link}

- name: Look at the sites
  stat: {path: "{{ app_root }}/conf/sites/{{ item.name }}.conf"}
  loop: "{{ app_sites }}"
  register: sites

- name: Give each site its data
  file: {path: "{{ app_root }}/data/{{ item.item.name }}", state: directory, mode: "0750"}
  loop: "{{ sites.results }}"
  loop_control: {label: "{{ item.item.name }}"}
  when: item.stat.exists

# It always changes, so that the handler runs on a converged host too.
- name: Rotate the log
  command: touch {{ app_root }}/log/app.log
  notify: Reload the app
