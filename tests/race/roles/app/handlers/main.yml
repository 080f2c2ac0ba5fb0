- name: Reload the app
  command: touch {{ app_root }}/run/reloaded
