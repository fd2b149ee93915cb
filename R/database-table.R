# A user's own ligand-receptor pairs, from a data frame or a CSV file.

max_pair_file_mb <- 50

# The column that plays each part, or `NA`. Where there are two, the one with symbols is taken.
pair_columns <- function(names) {
  plain <- gsub("[^a-z]", "", tolower(names))
  first <- function(...) c(stats::na.omit(match(c(...), plain)), NA)[1]
  genes <- function(role, side) {
    symbols <- grep(paste0("^(", role, "|", side, ").*symbols?$|symbols?", role, "$"), plain, value = TRUE)
    # A table with two species has the other one's symbols under longer names.
    first(symbols[order(nchar(symbols))], paste0(role, c("", "s", "gene", "genes", "genename", "name")))
  }
  c(
    ligand = genes("ligand", "source"), receptor = genes("receptor", "target"),
    interaction_name = first("interactionname"), pathway_name = first("pathwayname", "pathway"),
    annotation = first("annotation"), cofactor = first("coareceptor")
  )
}

read_pair_file <- function(path, call) {
  refuse <- function(problem, remedy, cause = NULL) cli::cli_abort(c(problem, i = remedy), parent = cause, call = call)
  if (file.size(path) > max_pair_file_mb * 1e6) {
    refuse("{.file {path}} is over the limit of {max_pair_file_mb} MB.", "Read it yourself, and pass the data frame.")
  }
  lines <- readLines(path, warn = FALSE, encoding = "UTF-8")
  if (!all(validUTF8(lines))) refuse("{.file {path}} is not UTF-8 text.", "Save it as {.val CSV UTF-8}.")
  # The header is the first line that has both columns, and its separator is the file's.
  for (header in utils::head(grep("ligand|source", lines, ignore.case = TRUE), 100)) {
    for (separator in c(",", ";", "\t", "|")) {
      if (anyNA(pair_columns(strsplit(lines[header], separator, fixed = TRUE)[[1]])[c("ligand", "receptor")])) next
      unreadable <- function(cause) refuse("Cannot read {.file {path}} as a table.", "Check its quotes.", cause)
      return(tryCatch(split_rows(lines, header, separator), warning = unreadable, error = unreadable))
    }
  }
  refuse(
    "{.file {path}} has no header with the columns {.field ligand} and {.field receptor}.",
    "Add one, and separate the columns with commas, semicolons or tabs."
  )
}

# Rows are named by their line in the file.
split_rows <- function(lines, header, separator) {
  lines <- lines[header:length(lines)]
  text <- textConnection(lines)
  on.exit(close(text))
  widths <- utils::count.fields(text, separator, quote = '"', comment.char = "", blank.lines.skip = FALSE)
  cells <- utils::read.table(
    text = lines, sep = separator, quote = '"', comment.char = "", colClasses = "character", fill = TRUE,
    col.names = seq_len(max(widths, na.rm = TRUE)), blank.lines.skip = FALSE, strip.white = TRUE
  )
  table <- stats::setNames(cells, unlist(cells[1, ]))
  rownames(table) <- header - 1 + which(!is.na(widths))[seq_len(nrow(table))]
  # `write.table()` gives row names no header.
  if (nrow(table) > 1 && all(stats::na.omit(widths[-1]) %in% c(0, widths[1] + 1)) && any(table[[ncol(table)]] != "")) {
    names(table) <- c("", names(table)[-ncol(table)])
  }
  table[-1, , drop = FALSE]
}

table_database <- function(table, call) {
  columns <- pair_columns(names(table))
  if (anyNA(columns[c("ligand", "receptor")])) {
    cli::cli_abort(c(
      "{.arg db} needs the columns {.field ligand} and {.field receptor}.",
      i = "Rename two of its columns, which are {.val {names(table)}}."
    ), call = call)
  }
  if (!is.na(columns[["cofactor"]])) {
    cli::cli_abort(c(
      "{.arg db} is one table of CellChatDB, without the genes of its complexes and cofactors.",
      i = "Pass the whole list, with this table as its {.field interaction}."
    ), call = call)
  }
  text <- lapply(columns, function(column) {
    values <- if (is.na(column)) character(nrow(table)) else trimws(table[[column]], whitespace = "[\\h\\v]")
    replace(values, is.na(values), "")
  })
  subunits <- function(names) lapply(strsplit(names, "\\s*[_+,;&]\\s*"), function(genes) genes[nzchar(genes)])
  genes <- lapply(text[c("ligand", "receptor")], subunits)
  sides <- (lengths(genes$ligand) > 0) + (lengths(genes$receptor) > 0)
  if (any(sides == 1)) {
    cli::cli_abort(c(
      "Row {rownames(table)[sides == 1][1]} of {.arg db} lacks its ligand or its receptor.",
      i = "Complete or remove the row."
    ), call = call)
  }
  joined <- lapply(genes, vapply, paste, "", collapse = "_")
  name <- ifelse(nzchar(text$interaction_name), text$interaction_name, paste(joined$ligand, joined$receptor, sep = "_"))
  pairs <- data.frame(
    interaction_name = name, pathway_name = ifelse(nzchar(text$pathway_name), text$pathway_name, name), joined
  )
  # A repeated pair would count twice in its pathway's sum, and joined files repeat their header.
  rows <- which(sides == 2 & !duplicated(pairs) & text$ligand != names(table)[columns[["ligand"]]])
  genes[cofactor_roles] <- list(rep(list(character()), nrow(table)))
  list(pairs = pairs[rows, ], genes = lapply(genes, `[`, rows), annotation = text$annotation[rows])
}
