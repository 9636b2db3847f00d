"""Each family is a function that checks its arguments, and a kernel that lays out a grid."""
