{d: late, late_d: late}
