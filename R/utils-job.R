# Waits for a job of the Rust core. R stays in control between polls, so Ctrl-C works as usual.
# A job on a `dataset` whose counts are on disk asks for them as it goes.
await <- function(job, context, dataset = NULL) {
  force(job)
  on.exit(.Call(wrap__cancel_job, job))
  shown <- ""
  repeat {
    state <- .Call(wrap__poll_job, job, 0.05)
    if (!is.null(state[["value"]])) {
      return(state$value)
    }
    if (!is.null(state[["error"]])) {
      cli::cli_abort(c("{state$error}", i = "{state$remedy}"), call = context$call)
    }
    if (context$verbose && nzchar(state$stage)) {
      show_progress(state, is_new = state$stage != shown, environment())
      shown <- state$stage
    }
    if (length(state$wanted) > 0) {
      .Call(wrap__supply_counts, job, read_block(dataset, state$wanted, context), core_scale(dataset$scale))
    }
    # Gives R the chance to notice an interrupt.
    Sys.sleep(0)
  }
}

show_progress <- function(state, is_new, frame) {
  counted <- state$total > 0
  if (is_new) {
    format <- if (counted) {
      unit <- if (state$stage == "Training") "epoch" else "block"
      paste("{cli::pb_name}{cli::pb_bar}", unit, "{cli::pb_current} of at most {cli::pb_total}")
    } else {
      "{cli::pb_spin} {cli::pb_name}"
    }
    cli::cli_progress_bar(state$stage, total = if (counted) state$total else NA, format = format, .envir = frame)
  }
  cli::cli_progress_update(set = state$done, .envir = frame)
}
