{l0: default, l1: default, layered_tag: mine}
