map: {b: 2}
inline: group-file
