only: two-all
