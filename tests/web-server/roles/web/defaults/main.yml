web_user: site
web_root: /srv/site
web_port: 8080
