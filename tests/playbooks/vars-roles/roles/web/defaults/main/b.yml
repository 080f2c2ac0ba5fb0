d: web
