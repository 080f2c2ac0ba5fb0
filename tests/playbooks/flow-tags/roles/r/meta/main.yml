dependencies: [{role: base, tags: base}]
