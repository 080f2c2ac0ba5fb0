{l11: included, l12: included}
