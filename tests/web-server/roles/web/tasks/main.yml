- name: Read the package lists
  ansible.builtin.apt:
    update_cache: true
  changed_when: false

- name: Install nginx
  ansible.builtin.package:
    name: [nginx]
    state: present

- name: Add the site's owner
  ansible.builtin.user:
    name: "{{ web_user }}"
    system: true
    shell: /usr/sbin/nologin

- name: Make the site's folder
  ansible.builtin.file:
    path: "{{ web_root }}"
    state: directory
    owner: "{{ web_user }}"
    mode: "0755"

- name: Write the page
  ansible.builtin.template:
    src: index.html.j2
    dest: "{{ web_root }}/index.html"
    owner: "{{ web_user }}"
    mode: "0644"

- name: Configure the site
  ansible.builtin.template:
    src: site.conf.j2
    dest: /etc/nginx/sites-available/default
    mode: "0644"
  notify: Restart nginx

- name: Keep nginx running
  ansible.builtin.service:
    name: nginx
    state: started
    enabled: true

- ansible.builtin.meta: flush_handlers

- name: Fetch the page
  ansible.builtin.uri:
    url: http://127.0.0.1:{{ web_port }}/
    return_content: true
  register: page
  failed_when: "'Served by' not in page.content"
