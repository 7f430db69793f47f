"""The code shared by all tree learners: the fitted tree's arrays, prediction, text and plots."""
