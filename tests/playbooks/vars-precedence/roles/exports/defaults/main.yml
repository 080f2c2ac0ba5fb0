exported: default
