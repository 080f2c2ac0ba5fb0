three: play-a
four: play-a
