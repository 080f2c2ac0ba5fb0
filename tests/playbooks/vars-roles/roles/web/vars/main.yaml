v: web
