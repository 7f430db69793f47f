defaults:
  - _self_
  - split: auto
  - sample: by_class
  - noise: uniform
  - aggregate: none
  - trusted: subset
  - filter: none
  - learner: c45
  - ensemble: none
  - tune: none
  - protocol: repeated_5x5
  - metric: defaults
  - executors: defaults
  - experiment: null
  - override hydra/sweeper: noisesweep
  - override hydra/job_logging: disabled

dataset: iris        # a registered name, a file, a directory or openml:ID
level: 0.0           # how much noise, from 0 to 1
seed: 0
metrics: [accuracy, f_measure, ela, rla]
outputs: []          # to store though no metric needs them, such as [probabilities,training_labels]
test_set: null       # a file of fixed test rows

# Reading data
target: null         # the class column; null: as the file declares, else the last
data_dir: null       # searched for named sets before any download
drop: []             # columns to leave out
nominal: []          # columns to read as nominal
numeric: []          # columns to read as numbers
text: []             # columns to read as free text
header: null         # whether the first row names the columns; null: judge from the file
sheet: null          # the sheet of a workbook
decimal: null        # point or comma, where a file leaves it open
dates: null          # dmy, mdy or ymd, where a column leaves the order open
case: null           # keep or ignore letter case in labels and levels; null: judge from the values
encoding: utf-8
groups: null         # a column whose rows of one value stay in one fold; null: any id that repeats
time: null           # the column that orders the rows
observed: []         # columns of real, noisy labels, as in [noisy_label,annotator_*]

# Running
plugins: []          # Python files that register components
results_dir: results
jobs: null           # worker processes; null: all usable cores
executor: local      # local, dask, or inline for debugging
timeout: null        # seconds for each cell
force: false         # rerun finished cells
dry_run: false       # only count the cells
report: true
published: null      # a study whose published means the report shows beside ours
control: null        # a method that the report tests against each of the others
tracking:
  enabled: true
  uri: null          # null: MLFLOW_TRACKING_URI, else mlflow.db in results_dir
  experiment: noisesweep

hydra:
  mode: MULTIRUN
  output_subdir: null
  job:
    name: noisesweep
    chdir: false
  run:
    dir: ${results_dir}/hydra
  sweep:
    dir: ${results_dir}/hydra
  hydra_logging:       # Hydra's own lines, but not every library's
    root:
      level: WARNING
    loggers:
      hydra:
        level: INFO
      hydra_plugins:
        level: INFO
      distributed:
        propagate: false
  callbacks:
    config_recorder:
      _target_: noisesweep.config.app.ConfigRecorder
  help:
    app_name: noisesweep run
    header: |
      usage: noisesweep run [-m] [KEY=VALUE[,VALUE...] ...]

      Runs every combination of the values, for example:
        noisesweep run -m dataset=iris,wine noise=uniform level=0,0.2 learner=c45,cart learner.min_leaf=5
    footer: |
      `noisesweep list` explains the components; `noisesweep run --hydra-help` explains Hydra's flags.
