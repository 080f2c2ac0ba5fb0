conf: {extra: 1}
