# A server that keeps one peer tool loaded between requests. benchmarks/peers.py writes the input and reads the output.
# Arguments: the tool's name, and the directory through which the two exchange files.

arguments <- commandArgs(trailingOnly = TRUE)
exchange_path <- function(name) file.path(arguments[2], name)
read_numbers <- function(name) {
  readBin(exchange_path(name), "double", file.size(exchange_path(name)) / 8)
}

read_rows <- function(name) {
  levels <- read_numbers("levels")
  ordered <- read_numbers("ordered") == 1
  values <- matrix(read_numbers(name), ncol = length(levels), byrow = TRUE)
  values[is.nan(values)] <- NA
  columns <- lapply(seq_along(levels), function(j) {
    if (levels[j] == 0) values[, j] else as_factor(values[, j], levels[j], "v", ordered[j])
  })
  list2DF(setNames(columns, paste0("x", seq_along(levels))))
}

as_factor <- function(codes, count, prefix, ordered = FALSE) {
  factor(codes, seq_len(count) - 1, paste0(prefix, seq_len(count)), ordered = ordered)
}

# RWeka's own writer rounds to six decimals, which changes the trees of some data sets.
write_arff <- function(frame, path) {
  format_type <- function(column) if (is.factor(column)) sprintf("{%s}", toString(levels(column))) else "numeric"
  writeLines(c("@relation rows", paste("@attribute", names(frame), sapply(frame, format_type)), "@data"), path)
  write.table(frame, path, append = TRUE, quote = FALSE, sep = ",", na = "?", row.names = FALSE, col.names = FALSE)
}

get_cpu_seconds <- function() sum(proc.time()[1:2])

# Return the value and mean CPU seconds of `call`, repeated until the calls have taken `min_seconds`.
time_call <- function(call, min_seconds, clock = get_cpu_seconds) {
  call_count <- 0
  start <- clock()
  repeat {
    value <- call()
    call_count <- call_count + 1
    if (clock() - start >= min_seconds) return(list(value = value, seconds = (clock() - start) / call_count))
  }
}

pack_result <- function(fit, prediction, classes, probabilities, size) {
  c(size, fit$seconds, prediction$seconds, as.integer(classes) - 1, t(probabilities))
}

# Weka: buildClassifier on ready Instances. The thread's own clock leaves out compilation and garbage collection.
make_weka_runner <- function(class_name, measure) function(x, y, weights, test, options, min_seconds) {
  options(java.parameters = c("-Xmx4g", "-Xss256m", "-XX:+UseSerialGC"))
  loadNamespace("RWeka")
  library(rJava)
  threads <- .jcall("java/lang/management/ManagementFactory", "Ljava/lang/management/ThreadMXBean;", "getThreadMXBean")
  clock <- function() .jcall(threads, "J", "getCurrentThreadCpuTime") / 1e9
  make_instances <- function(x, y) {
    write_arff(cbind(x, y = y), exchange_path("rows.arff"))
    reader <- .jcast(.jnew("java/io/FileReader", exchange_path("rows.arff")), "java/io/Reader")
    on.exit(.jcall(reader, "V", "close"))
    data <- .jnew("weka/core/Instances", reader)
    .jcall(data, "V", "setClassIndex", ncol(x))
    data
  }
  get_instance <- function(data, i) .jcall(data, "Lweka/core/Instance;", "instance", i - 1L)
  train <- make_instances(x, y)
  for (i in seq_along(weights)) .jcall(get_instance(train, i), "V", "setWeight", weights[i])
  test_instances <- make_instances(test, y[rep(NA_integer_, nrow(test))])
  model <- .jnew(class_name)
  .jcall(model, "V", "setOptions", .jarray(as.character(unlist(options))))
  fit <- time_call(function() .jcall(model, "V", "buildClassifier", train), min_seconds, clock)
  prediction <- time_call(
    function() .jcall(model, "[[D", "distributionsForInstances", test_instances, evalArray = FALSE), min_seconds, clock
  )
  classes <- vapply(seq_len(nrow(test)), function(i) .jcall(model, "D", "classifyInstance", get_instance(test_instances, i)), 0)
  size <- .jcall(model, "D", "getMeasure", measure)
  pack_result(fit, prediction, classes + 1, .jevalArray(prediction$value, simplify = TRUE), size)
}

# Run one of C50's functions and time its compiled routine alone, without R's conversion of the data to text.
time_routine <- function(method, min_seconds, ...) {
  seconds <- NA
  time_c_call <- function(...) {
    run <- time_call(function() .C(...), min_seconds)
    seconds <<- run$seconds
    run$value
  }
  body(method) <- body(method) # Drops the byte code, in which .C is already bound.
  environment(method) <- list2env(list(.C = time_c_call), parent = asNamespace("C50"))
  list(value = method(...), seconds = seconds)
}

run_c50 <- function(x, y, weights, test, options, min_seconds) {
  loadNamespace("C50")
  # C5.0 fails on a column of one level or with no value.
  is_usable <- vapply(x, function(column) nlevels(column) != 1 && !all(is.na(column)), TRUE)
  costs <- options$costs
  if (!is.null(costs)) costs <- matrix(unlist(costs), nlevels(y), byrow = TRUE, dimnames = list(levels(y), levels(y)))
  control <- do.call(C50::C5.0Control, options[names(options) != "costs"])
  fit <- time_routine(
    getS3method("C5.0", "default", envir = asNamespace("C50")), min_seconds,
    x[is_usable], y, weights = weights, control = control, costs = costs
  )
  prediction <- time_routine(getS3method("predict", "C5.0"), min_seconds, fit$value, test[is_usable])
  probabilities <- matrix(NaN, nrow(test), nlevels(y))
  if (is.null(costs)) probabilities <- predict(fit$value, test[is_usable], type = "prob")
  pack_result(fit, prediction, prediction$value, probabilities, fit$value$size)
}

run_cart <- function(x, y, weights, test, options, min_seconds) {
  train <- cbind(x, y = y)
  parms <- list(split = "gini")
  parms$prior <- unlist(options$priors)
  if (!is.null(options$loss)) parms$loss <- matrix(unlist(options$loss), nlevels(y), byrow = TRUE)
  control <- do.call(rpart::rpart.control, c(options[!names(options) %in% c("priors", "loss")], xval = 0))
  fit <- time_call(function() rpart::rpart(y ~ ., train, weights = weights, parms = parms, control = control), min_seconds)
  prediction <- time_call(function() predict(fit$value, test, type = "class"), min_seconds)
  leaves <- sum(fit$value$frame$var == "<leaf>")
  pack_result(fit, prediction, prediction$value, expand_to_all_classes(predict(fit$value, test), y), leaves)
}

# Add a column of zeros to `probabilities` for each level of `y` that it lacks.
expand_to_all_classes <- function(probabilities, y) {
  expanded <- matrix(0, nrow(probabilities), nlevels(y), dimnames = list(NULL, levels(y)))
  expanded[, colnames(probabilities)] <- probabilities
  expanded
}

run_ranger <- function(x, y, weights, test, options, min_seconds) {
  observed_y <- droplevels(y)
  settings <- c(list(x = quote(x), y = quote(observed_y), case.weights = quote(weights)), options)
  settings <- c(settings, num.threads = 1, oob.error = FALSE, verbose = FALSE)
  fit <- time_call(function() do.call(ranger::ranger, settings), min_seconds)
  prediction <- time_call(function() predict(fit$value, test, num.threads = 1, verbose = FALSE), min_seconds)
  votes <- predict(fit$value, test, num.threads = 1, verbose = FALSE, predict.all = TRUE)$predictions
  probabilities <- do.call(cbind, lapply(setNames(seq_len(nlevels(observed_y)), levels(observed_y)), function(k) rowMeans(votes == k)))
  leaves <- mean((lengths(fit$value$forest$split.varIDs) + 1) / 2)
  pack_result(fit, prediction, factor(prediction$value$predictions, levels(y)), expand_to_all_classes(probabilities, y), leaves)
}

run_random_forest <- function(x, y, weights, test, options, min_seconds) {
  # randomForest refuses missing values, so they become the training median or mode.
  x <- x[!vapply(x, function(column) all(is.na(column)), TRUE)]
  test <- test[names(x)]
  for (name in names(x)) {
    column <- x[[name]]
    fill_value <- if (is.factor(column)) names(which.max(table(column))) else median(column, na.rm = TRUE)
    x[[name]][is.na(column)] <- fill_value
    test[[name]][is.na(test[[name]])] <- fill_value
  }
  settings <- c(list(x = quote(x), y = quote(droplevels(y)), weights = quote(weights)), options)
  fit <- time_call(function() do.call(randomForest::randomForest, settings), min_seconds)
  prediction <- time_call(function() predict(fit$value, test), min_seconds)
  probabilities <- expand_to_all_classes(predict(fit$value, test, type = "prob"), y)
  pack_result(fit, prediction, factor(prediction$value, levels(y)), probabilities, mean(randomForest::treesize(fit$value)))
}

tool <- switch(arguments[1],
  J48 = make_weka_runner("weka/classifiers/trees/J48", "measureNumLeaves"),
  PART = make_weka_runner("weka/classifiers/rules/PART", "measureNumRules"),
  JRip = make_weka_runner("weka/classifiers/rules/JRip", "measureNumRules"),
  C5.0 = run_c50,
  rpart = run_cart,
  ranger = run_ranger,
  randomForest = run_random_forest
)

# Each line of standard input is a call of this function.
run <- function(classes, options, seed, min_seconds) {
  set.seed(seed)
  weights <- read_numbers("weights")
  y <- as_factor(read_numbers("y"), classes, "c")
  numbers <- tool(read_rows("train"), y, if (length(weights)) weights, read_rows("test"), options, min_seconds)
  writeBin(as.double(numbers), exchange_path("result"))
}

requests <- file("stdin", "r")
while (length(request <- readLines(requests, 1))) {
  response <- tryCatch(
    {
      capture.output(eval(parse(text = request)))
      "done"
    },
    error = function(error) gsub("\n", " ", conditionMessage(error))
  )
  cat(response, "\n", sep = "")
  flush(stdout())
}
