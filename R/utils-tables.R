# Rows of data frames.

# Indexing a data frame would make and check a name for every row.
take_rows <- function(table, rows) {
  if (identical(rows, seq_len(NROW(table)))) list2DF(as.list(table)) else list2DF(lapply(table, `[`, rows))
}

# The first `n` rows of each group.
top_rows <- function(table, groups, n) {
  table[unlist(lapply(split(seq_len(nrow(table)), groups), utils::head, n), use.names = FALSE), , drop = FALSE]
}

unname_rows <- function(table) `rownames<-`(table, NULL)

row_keys <- function(table, keys) do.call(paste, c(unname(as.list(table[keys])), sep = "\r"))

# Stacks the columns that the table `like` has. `rbind()` takes milliseconds for each table.
bind_rows <- function(tables, like = tables[[1]]) {
  stacked <- function(name) unlist(c(list(like[[name]][0]), lapply(tables, `[[`, name)), use.names = FALSE)
  list2DF(lapply(stats::setNames(nm = names(like)), stacked))
}
