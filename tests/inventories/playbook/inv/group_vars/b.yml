two: inv-b
three: inv-b
