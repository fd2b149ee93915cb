# Writing text files.

check_writable <- function(paths, overwrite, call) {
  if (!dir.exists(dirname(paths[1]))) {
    cli::cli_abort(c("The folder {.file {dirname(paths[1])}} does not exist.", i = "Make it first."), call = call)
  }
  if (any(dir.exists(paths))) {
    cli::cli_abort(c("{.file {paths[dir.exists(paths)]}} is a folder.", i = "Name a file in it."), call = call)
  }
  if (!overwrite && any(file.exists(paths))) {
    cli::cli_abort(c(
      "{.file {paths[file.exists(paths)]}} already exist{?s/}.",
      i = "Choose another name, or set {.code overwrite = TRUE}."
    ), call = call)
  }
}

# In UTF-8. The text goes beside its final place first, so that a failure never leaves half a file.
write_text <- function(lines, path, call) {
  partial <- tempfile("partial", dirname(path))
  on.exit(unlink(partial))
  refuse <- function(cause) {
    cli::cli_abort(
      c("Cannot write {.file {path}}.", i = "Check its folder, and close it elsewhere."),
      parent = cause,
      call = call
    )
  }
  tryCatch(
    {
      writeLines(enc2utf8(lines), partial, useBytes = TRUE)
      file.rename(partial, path)
    },
    warning = refuse, error = refuse
  )
}

# `write.csv()` follows the locale, quotes every text, and leaves formulas for a spreadsheet to run.
csv_lines <- function(table) {
  field <- function(values) {
    text <- if (is.double(values)) {
      sprintf("%.7g", values)
    } else if (is.factor(values)) {
      csv_text(levels(values))[values]
    } else {
      csv_text(as.character(values))
    }
    replace(text, is.na(values), "")
  }
  c(paste(csv_text(names(table)), collapse = ","), do.call(paste, c(unname(lapply(table, field)), sep = ",")))
}

csv_text <- function(text) {
  is_formula <- grepl("^\\s*[-=+@]|^[\t\r]", text, perl = TRUE) & !grepl("^[-+]?[0-9.]+$", text, perl = TRUE)
  text[is_formula] <- paste0("'", text[is_formula])
  needs_quotes <- grepl('[",;\t\r\n]|^\\s|\\s$', text, perl = TRUE)
  text[needs_quotes] <- paste0('"', gsub('"', '""', text[needs_quotes], fixed = TRUE), '"')
  enc2utf8(text)
}
