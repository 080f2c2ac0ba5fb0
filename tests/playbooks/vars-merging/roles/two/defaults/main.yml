{from_two: default}
