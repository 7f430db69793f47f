"""Templates of the files that `noisesweep new-plugin` writes."""
