v: inner
