# Rows of data frames.

# Indexing a data frame would make and check a name for every row.
take_rows <- function(table, rows) list2DF(lapply(table, `[`, rows))

# The first `n` rows of each group.
top_rows <- function(table, groups, n) {
  table[unlist(lapply(split(seq_len(nrow(table)), groups), utils::head, n), use.names = FALSE), , drop = FALSE]
}

unname_rows <- function(table) `rownames<-`(table, NULL)

row_keys <- function(table, keys) do.call(paste, c(unname(as.list(table[keys])), sep = "\r"))
