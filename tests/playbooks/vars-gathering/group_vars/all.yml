colour: grey
size: 1
