"""The colours and markers of all figures. The colours are distinguishable by colour-blind readers."""

# Okabe and Ito's palette, without its yellow, which has too little contrast on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333")
MARKERS = "os^DvPX"
"""A matplotlib marker for each colour."""
TEXT_COLOUR = "#222222"
GREY = "#999999"
