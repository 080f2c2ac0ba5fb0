dependencies: [{role: base}]
