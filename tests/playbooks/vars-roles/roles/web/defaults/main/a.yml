d: overridden
