{d: base, base_d: base}
