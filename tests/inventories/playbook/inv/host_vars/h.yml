four: inv-h
five: inv-h
