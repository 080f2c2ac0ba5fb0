---
# nothing
