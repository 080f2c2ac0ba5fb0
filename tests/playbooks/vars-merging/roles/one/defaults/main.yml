{conf: {default: 1, all: 0}, from_one: default}
