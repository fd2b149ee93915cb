# Groups of cells, as factors. `factor()` and `droplevels()` go through text, which is slow for millions of cells.

new_factor <- function(codes, levels) structure(codes, levels = as.character(levels), class = "factor")

as_level <- function(codes, like) new_factor(as.integer(codes), levels(like))

one_group <- function(name, size) new_factor(rep(1L, size), name)

drop_unused <- function(groups) {
  used <- tabulate(groups, nlevels(groups)) > 0
  new_factor(cumsum(used)[groups], levels(groups)[used])
}

# A level for each value that occurs. Sorted without the locale, which would otherwise decide the order of samples and
# so the result.
groups_of <- function(values) {
  if (is.factor(values)) {
    return(drop_unused(values))
  }
  used <- sort(unique(values), method = "radix")
  new_factor(match(values, used), make.unique(as.character(used)))
}

# Groups of equally many cells along `values`. By rank, since the quantiles of nearly tied values can come out of order.
# Tied cells share a group.
equal_stretches <- function(values, count) {
  groups_of(floor((rank(values, ties.method = "min") - 1) * count / length(values)))
}

# Cells x groups, with a 1 for each cell's group.
membership <- function(codes, groups) {
  cells <- which(!is.na(codes))
  Matrix::sparseMatrix(cells, as.integer(codes)[cells], x = 1, dims = c(length(codes), groups))
}

# Groups x genes.
group_means <- function(values, groups) {
  sums <- as.matrix(Matrix::crossprod(membership(groups, nlevels(groups)), values))
  `rownames<-`(sums / tabulate(groups, nlevels(groups)), levels(groups))
}

# The cells in each combination of two factors, as a matrix.
cross_counts <- function(rows, columns) {
  cells <- tabulate((as.integer(columns) - 1) * nlevels(rows) + as.integer(rows), nlevels(rows) * nlevels(columns))
  matrix(cells, nlevels(rows), dimnames = list(levels(rows), levels(columns)))
}
