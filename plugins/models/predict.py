"""`noisesweep predict`: a saved model's predictions for a raw file."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

import pandas as pd

from noisesweep import Command, NoisesweepError
from noisesweep._utils.files import write_file_atomically
from noisesweep._utils.formatting import format_count
from noisesweep.components.values import match_levels
from noisesweep.data.load import read_cells
from noisesweep.data.options import ReadOptions, expand_user_path
from noisesweep.plugins._shared.read_arguments import convert_keys_to_options
lazy from noisesweep.plugins.models.storage import load_model
lazy from noisesweep.plugins.models.trained_model import TrainedModel, restore_value_type
lazy from noisesweep.report.spreadsheet import encode_csv

_OUTPUT_SUFFIXES = (".csv", ".parquet")


class PredictCommand(Command):
    """Predict the labels of a file's rows with a saved model."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "model",
            metavar="MODEL_DIR",
            type=expand_user_path,
            help="loading it can run code, so it must be trusted",
        )
        parser.add_argument("source", metavar="FILE", type=expand_user_path, help="it needs no labels")
        parser.add_argument("out", metavar="OUT", type=expand_user_path, help="a .csv or .parquet file")
        parser.add_argument("--header", action=BooleanOptionalAction, help="default: as the first row shows")
        parser.add_argument("--sheet", metavar="NAME", help="default: the first that holds a table")
        parser.add_argument("--encoding", default="utf-8", help="default: utf-8")

    def run(self, arguments: Namespace) -> None:
        source, out = arguments.source, arguments.out
        if out.suffix.lower() not in _OUTPUT_SUFFIXES:
            raise NoisesweepError(f"Expected OUT to end with {' or '.join(_OUTPUT_SUFFIXES)}; got {out}.")
        if out.exists() and source.exists() and out.samefile(source):
            raise NoisesweepError(f"{out} is the input, which is never overwritten. Choose another name.")
        model = load_model(arguments.model)
        options = ReadOptions(header=arguments.header, sheet=arguments.sheet, encoding=arguments.encoding)
        try:
            predictions = _predict_file(model, source, options)
        except NoisesweepError as error:
            raise NoisesweepError(convert_keys_to_options(str(error))) from None
        is_csv = out.suffix.lower() == ".csv"
        write_file_atomically(out, encode_csv(predictions) if is_csv else predictions.to_parquet(index=False))
        print(f"Wrote {format_count(len(predictions), 'prediction')} to {out}.")


def _predict_file(model: TrainedModel, path: Path, options: ReadOptions) -> pd.DataFrame:
    """Return each row's ids (or else its line), predicted label and class probabilities."""
    cells = read_cells(path, options)
    print(*cells.attrs.get("notes", ()), sep="\n", end="\n" if cells.attrs.get("notes") else "")
    prefix = "probability" if model.classifier.has_probabilities else "score"
    predictions = pd.DataFrame(
        model.predict_proba(cells), columns=[f"{prefix}_{label}" for label in model.classes]
    )
    predictions.insert(0, "predicted", model.predict(cells))
    id_indices = [index for index in match_levels(list(cells), list(model.id_columns)) if index >= 0]
    ids = {name: restore_value_type(values) for name, values in cells.iloc[:, sorted(id_indices)].items()}
    ids = {f"{name} (in the file)" if name in predictions else name: values for name, values in ids.items()}
    return pd.concat([pd.DataFrame(ids or {cells.index.name: cells.index}), predictions], axis=1)
