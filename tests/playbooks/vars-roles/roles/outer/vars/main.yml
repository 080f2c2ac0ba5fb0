{v: outer, k: outer}
