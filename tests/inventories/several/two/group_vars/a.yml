who: two-a
