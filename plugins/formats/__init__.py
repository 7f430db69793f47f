"""The built-in formats. Each returns a raw table, which the format `cells` converts to a data set."""

from noisesweep import Factories, hookimpl
from noisesweep.plugins.formats import file_formats, memory_formats


@hookimpl
def noisesweep_formats() -> Factories:
    return {
        "csv": file_formats.Csv,
        "tsv": file_formats.Tsv,
        "arff": file_formats.Arff,
        "keel": file_formats.Keel,
        "xlsx": file_formats.Workbook,
        "parquet": file_formats.Parquet,
        "numpy": file_formats.Arrays,
        "folder": file_formats.Directory,
        "openml": file_formats.OpenML,
        "other_file": file_formats.OtherFile,
        "frame": memory_formats.Frame,
        "values": memory_formats.Values,
        "cells": memory_formats.Cells,
    }
