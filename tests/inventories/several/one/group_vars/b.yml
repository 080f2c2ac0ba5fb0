who: one-b
only: one
