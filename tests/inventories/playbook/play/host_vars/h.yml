five: play-h
