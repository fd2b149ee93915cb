# A rule describes the values that an argument may take.
rule <- function(expected, accepts) list(expected = expected, accepts = accepts)

is_number <- function(x) is.numeric(x) && length(x) == 1 && is.finite(x)

whole_number <- function(min, max = .Machine$integer.max) {
  range <- if (missing(max)) paste("of at least", min) else paste("from", min, "to", big(max))
  rule(paste("a whole number", range), function(x) is_number(x) && x == round(x) && x >= min && x <= max)
}

number_between <- function(min, max) {
  rule(paste("a number from", min, "to", big(max)), function(x) is_number(x) && x >= min && x <= max)
}

positive_number <- function() rule("a number above zero", function(x) is_number(x) && x > 0)

flag <- function() rule("TRUE or FALSE", rlang::is_bool)

string <- function() rule("a single name", function(x) rlang::is_string(x) && nzchar(x))

one_of <- function(...) {
  choices <- c(...)
  quoted <- paste0('"', choices, '"', collapse = ", ")
  rule(paste(if (length(choices) > 1) "one of", quoted), function(x) rlang::is_string(x, choices))
}

either <- function(a, b) {
  rule(paste0(a$expected, ", or ", trimws(b$expected)), function(x) a$accepts(x) || b$accepts(x))
}

optional <- function(inner) either(inner, rule("NULL", is.null))

any_seed <- function() whole_number(-.Machine$integer.max, .Machine$integer.max)

check <- function(x, rule, name = rlang::caller_arg(x), call = rlang::caller_env()) {
  if (!rule$accepts(x)) {
    found <- if (is.atomic(x) && length(x) == 1) "{.val {x}}" else "{.obj_type_friendly {x}}"
    cli::cli_abort(paste0("{.arg {name}} must be {rule$expected}, not ", found, "."), call = call)
  }
  invisible(x)
}

# An argument whose default lists its choices.
choose_one <- function(x, choices, name = rlang::caller_arg(x), call = rlang::caller_env()) {
  if (identical(x, choices)) choices[1] else check(x, one_of(choices), name, call)
}

big <- function(n) format(n, big.mark = ",", scientific = FALSE, trim = TRUE)

# A table that one step made for another.
result_of <- function(step, ...) {
  columns <- c(...)
  rule(
    paste0("a table from ", step, "(), with the columns ", toString(columns)),
    function(x) is.data.frame(x) && all(columns %in% names(x))
  )
}

# Suggested packages, from "CRAN" or "Bioconductor".
require_packages <- function(packages, source, call) {
  for (package in packages) {
    if (!suppressPackageStartupMessages(requireNamespace(package, quietly = TRUE))) {
      install <- c(CRAN = "install.packages", Bioconductor = "BiocManager::install")[[source]]
      cli::cli_abort(c(
        "This needs the package {.pkg {package}}, which is not installed.",
        i = paste0("Install it with {.code ", install, "(\"{package}\")}.")
      ), call = call)
    }
  }
}

# A name that is not `known` is a mistake. One that is known but has no signal is a result.
is_chosen <- function(chosen, values, known, name, call, argument = rlang::caller_arg(chosen)) {
  check(chosen, optional(rule("a vector of names", function(x) is.atomic(x) && length(x) > 0)), argument, call)
  absent <- if (!is.null(known)) setdiff(as.character(chosen), known)
  if (length(absent) > 0) {
    cli::cli_abort(c(
      "There is no {name} {.val {absent[1]}}.",
      i = "The closest is {.val {known[which.min(utils::adist(absent[1], known, ignore.case = TRUE))]}}."
    ), call = call)
  }
  is.null(chosen) | values %in% chosen
}
