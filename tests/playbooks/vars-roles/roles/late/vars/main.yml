{v: late, late_v: late}
