app_root: "/srv/out/{{ inventory_hostname }}"
app_folders: [bin, conf, conf/sites, data, log, run]
app_sites:
  - {name: shop, port: 8001, enabled: true}
  - {name: blog, port: 8002, enabled: true}
  - {name: wiki, port: 8003, enabled: false}
  - {name: api, port: 8004, enabled: true}
  - {name: status, port: 8005, enabled: true}
app_settings:
  workers: 4
  backlog: 512
  keepalive: 30
  log_level: info
  compression: gzip
