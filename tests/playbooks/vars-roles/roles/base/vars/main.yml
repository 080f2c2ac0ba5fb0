{v: base, base_v: base}
