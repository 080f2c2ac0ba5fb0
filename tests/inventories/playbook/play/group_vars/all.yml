one: play-all
two: play-all
